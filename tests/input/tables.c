#include "base/bounds.h"
#include "tests/input/transcript.h"

#define CSV(literal, ...) READ("x.csv", literal, TYPED, __VA_ARGS__)
#define ROW(line, members) #line " {'type':'T'," members "}\n"
#define LAB(line) ROW(line, "'room':'lab','v':1.5")

Test(tables, cells_have_the_kinds_they_are_written_in)
{
    EXPECT(CSV("a,b,c,d,e,f,g,h,i,j\n1,-2.5,1e3,007,true,NA,,x y,.5,+4915551234\n", ),
           ROW(2, "'a':1,'b':-2.5,'c':1000.0,'d':'007','e':true,'h':'x y','i':0.5,'j':'+4915551234'"), "");
    EXPECT(CSV("a\nTRUE\n", ), ROW(2, "'a':'TRUE'"), "declare the column bool");
    EXPECT(CSV("a\n1\n2\nn/a\n", ), ROW(2, "'a':1") ROW(3, "'a':2") ROW(4, "'a':'n/a'"), "x.csv:4: 'n/a' in column a");
}

Test(tables, declarations_decide_the_kinds)
{
    const struct catalog *catalog = declare("event T (s string, i int, n number, b bool)");
    EXPECT(CSV("s,i,n,b\n12,007,\"1,234.5\",TRUE\ntrue,3.0,2,0\nx,1.5,1,true\nx,1,warm,true\n", .catalog = catalog),
           ROW(2, "'s':'12','i':7,'n':1234.5,'b':true") ROW(3, "'s':'true','i':3,'n':2,'b':false") "4 !\n5 !\n",
           "T.n is declared number");
}

Test(tables, long_ids_stay_as_they_are_written)
{
    const struct catalog *catalog = declare("event T (n number)");
    EXPECT(CSV("id,n\n89440000000000000011,10000000000000000000\n", .catalog = catalog),
           ROW(2, "'id':'89440000000000000011','n':1e+19"), "");
}

Test(tables, row_names_have_no_heading)
{
    EXPECT(CSV("\"room\",\"v\"\n\"1\",\"lab\",1.5\n", ), ROW(2, "'column_1':1,'room':'lab','v':1.5"), "row's name");
    EXPECT(READ("x.tsv", "room\tv\nfirst\tlab\t1.5\n", TYPED), ROW(2, "'column_1':'first','room':'lab','v':1.5"),
           "row's name");
    EXPECT(CSV("room,v\nlab,1,5\nhall,2,5\n", ), "2 !\n3 !\n", "decimal comma");
    EXPECT(READ("x.tsv", "room\tv\nlab\t1.5\t\n", TYPED), LAB(2), "");
}

Test(tables, a_row_of_units_is_no_event)
{
    EXPECT(CSV("room,v\n,degC\nlab,1.5\n", ), "2 !\n" LAB(3), "row of units");
    EXPECT(CSV("ts,v\nTS,m/s\n,Avg\n2026-01-05,2\n", ), "2 !\n3 !\n" ROW(4, "'ts':'2026-01-05','v':2"), "row of units");
    EXPECT(CSV("ts,v\n,-\n2026-01-05,2\n", ), "2 !\n" ROW(3, "'ts':'2026-01-05','v':2"), "row of units");
    EXPECT(CSV("room,v\nhall,\nlab,1.5\n", ), ROW(2, "'room':'hall'") LAB(3), "");
    EXPECT(CSV("room,v\nhall,off\nlab,1.5\nlab,1.5\n", ), ROW(2, "'room':'hall','v':'off'") LAB(3) LAB(4), "as text");
}

#define ZEEK(path, fields, types) "#separator \\x09\n#path\t" path "\n#fields\t" fields "\n#types\t" types "\n"

Test(tables, zeek_logs)
{
#define DNS_HEADER ZEEK("dns", "id.p\tq\tAA\tTTLs\tnames", "port\tstring\tbool\tvector[interval]\tset[string]")
#define DNS_ROWS "53\t123\tT\t1.5,2.0\ta\\x2cb,c\n-\t(empty)\tF\t(empty)\t-\n53\n#close\tnow\n"
#define WEIRD_LOG ZEEK("weird", "q", "string") "caf\\xc3\\xa9\\\\\n\\xff\n"
    EXPECT(READ("dns.log", DNS_HEADER DNS_ROWS WEIRD_LOG, ),
           "5 {'type':'dns','id':{'p':53},'q':'123','AA':true,'TTLs':[1.5,2.0],'names':['a,b','c']}\n"
           "6 {'type':'dns','q':'','AA':false,'TTLs':[]}\n7 !\n"
           "13 {'type':'weird','q':'caf\u00e9\\\\'}\n14 {'type':'weird','q':'\\\\xff'}\n",
           "the line has 1 field");
    EXPECT(READ("x", ZEEK("conn", "p", "port") "22\n", TYPED, .catalog = declare("event T (p string)")),
           ROW(5, "'p':'22'"), "");
    EXPECT(READ("x", "{\"ts\":1}\n", .format = INPUT_FORMAT_ZEEK), "", "leave out --format");
}

Test(tables, a_type_column_names_the_type)
{
    const struct catalog *catalog = declare("event A (v string)");
    EXPECT(READ("x", "v,type\n1,A\n1,B\n1,\n", .catalog = catalog),
           "2 {'type':'A','v':'1'}\n3 {'type':'B','v':1}\n4 !\n", "`type` cell is empty");
    EXPECT(READ("x.csv", "v,w\n1,2\n"), "", "give --type");
    EXPECT(CSV("type\nx\n", ), "2 {'trawl:type':'T','type':'x'}\n", "");
}

Test(tables, as_people_save_them)
{
    EXPECT(CSV("\xef\xbb\xbfroom,v\r\nlab,1.5\r\n", ), LAB(2), "");
    EXPECT(CSV("room,v\rlab,1.5\r", ), LAB(2), "");
    EXPECT(CSV("room;v\nlab;1,5\n", ), LAB(2), "");
    EXPECT(CSV("room\tv\nlab\t1,5", ), LAB(2), "");
    EXPECT(CSV("sep=|\nroom|v\nlab|1.5\n", ), LAB(3), "");
    EXPECT(CSV(" room , \"v\" \n\n  \n \"lab\" , 1.5 \n,\n", ), LAB(4), "");
    EXPECT(CSV("room,v,\nlab,1.5,\nlab,1.5\nlab,1.5,,\n", ), LAB(2) LAB(3) LAB(4), "");
    EXPECT(CSV("```csv\nroom,v\nlab,1.5\n```\n", ), LAB(3), "");
    EXPECT(CSV("room,v\nlab,1.5\n\xef\xbb\xbfroom,v\nlab,1.5\n", ), LAB(2) LAB(4), "");
    EXPECT(CSV("room:v\nlab:1.5\n", .delimiter = ':'), LAB(2), "");
    EXPECT(CSV("room,v\n", ), "", "");
}

Test(tables, titles_are_passed_over_and_mentioned)
{
    EXPECT(CSV("Readings\n\nroom,v\nlab,1.5\n", ), LAB(4), "x.csv:3: taking this line for the header");
    EXPECT(CSV("Readings,\n,\nroom,v\nlab,1.5\n", ), LAB(4), "--header-line");
    EXPECT(CSV("Source,sensors\nBy,me\n\nroom,v\nlab,1.5\n", ), LAB(5), "--header-line");
    EXPECT(CSV("# made by, hand, today\nroom,v\nlab,1.5\n", ), LAB(3), "--header-line");
    EXPECT(CSV("Place,,Data,More\na,b,c,d\nx,1,2,3\n", ), ROW(3, "'a':'x','b':1,'c':2,'d':3"), "--header-line");
    EXPECT(CSV("a,b\nroom,v\nlab,1.5\n", .header_line = 2), LAB(3), "");
}

Test(tables, rows_of_words_are_not_taken_for_titles)
{
    EXPECT(CSV("a,b\nx,y\n\nz,w\n", ), ROW(2, "'a':'x','b':'y'") ROW(4, "'a':'z','b':'w'"), "");
    EXPECT(CSV("a,b\n\nx,NA\nz,1\n", ), ROW(3, "'a':'x'") ROW(4, "'a':'z','b':1"), "");
    EXPECT(CSV("a,b,c,d\nx,,,\ny,,,\n", ), ROW(2, "'a':'x'") ROW(3, "'a':'y'"), "");
}

Test(tables, a_missing_header_stops_the_file)
{
    EXPECT(CSV("lab,1.5\nhall,2\n", ), "", "line 1 looks like data");
    EXPECT(CSV("land,2020\nx,2\n", .header_line = 1), ROW(2, "'land':'x','2020':2"), "");
}

Test(tables, quotes)
{
    EXPECT(CSV("a,b\r\n\"x\r\n\"\"y\"\",\",1\r\nz,2\r\n", ), ROW(2, "'a':'x\\n\\'y\\',','b':1") ROW(4, "'a':'z','b':2"),
           "");
    EXPECT(CSV("room,v\n\"open,1\nlab,1.5\n\"lab\",1.5\n", ), "2 !\n" LAB(3) LAB(4), "quoted cell");
    EXPECT(CSV("room,v\n\"open,1\nlab,1.5\n", ), "2 !\n" LAB(3), "quoted cell");
    EXPECT(READ("x.tsv", "a\tb\n\"x\" y\t5\" z\n", TYPED), ROW(2, "'a':'\\'x\\' y','b':'5\\' z'"), "");
}

Test(tables, ragged_rows_are_rejected)
{
    EXPECT(CSV("room,v\nlab\nlab,1.5\n", ), "2 !\n" LAB(3), "has 1 cell and the header has 2");
    EXPECT(CSV("room,v\n# moved\n#1,2,3\nlab,1.5\n", ), "3 !\n" LAB(4), "has 3 cells");
    EXPECT(CSV("room,v\nlab,1,5\nlab,2,5\nlab,1.5\n", ), "2 !\n3 !\n" LAB(4), "decimal comma");
    EXPECT(CSV("room,v\nlab,1,5\nlab,2,5\n", ), "2 !\n3 !\n", "decimal comma");
}

Test(tables, headers_become_names)
{
    EXPECT(CSV(",a,a,b\n0,1,2,3\n", ), ROW(2, "'column_1':0,'a':1,'a_3':2,'b':3"), "column 3 is named a_3");
    EXPECT(CSV("g.lat,x,g.at.z,g.lon,PM2.5,x.y\n1,2,3,4,5,6\n", ),
           ROW(2, "'g':{'lat':1,'at':{'z':3},'lon':4},'x':2,'PM2.5':5,'x.y':6"), "");
    EXPECT(CSV("g.lat\n1\n", .catalog = declare("event T (`g.lat` string)")), ROW(2, "'g.lat':'1'"), "");
}

Test(tables, thousands_and_decimal_marks)
{
    EXPECT(CSV("a;b\n1.234;2,5\n1 234,5;1.234,5\n", ), ROW(2, "'a':1234,'b':2.5") ROW(3, "'a':1234.5,'b':1234.5"),
           "thousands");
    EXPECT(CSV("a;b\n1,234;x\n", ), "2 !\n", "--decimal-comma or --decimal-point");
    EXPECT(CSV("a;b\n1,234;x\n", .decimal_mark = ','), ROW(2, "'a':1.234,'b':'x'"), "");
    EXPECT(CSV("a;b\n1,234;x\n", .decimal_mark = '.'), ROW(2, "'a':1234,'b':'x'"), "");
    EXPECT(CSV("a;b\n1.234;x\n", ), ROW(2, "'a':1.234,'b':'x'"), "--decimal-comma");
    EXPECT(CSV("a,b\n\"1,5\",x\n", ), ROW(2, "'a':'1,5','b':'x'"), "--decimal-comma");
    EXPECT(CSV("a,b\n\"1,5\",x\n", .decimal_mark = ','), ROW(2, "'a':1.5,'b':'x'"), "");
    EXPECT(CSV("a;b\n192.168.100.200;2,5\n", ), ROW(2, "'a':'192.168.100.200','b':2.5"), "");
}

Test(tables, a_totals_row_is_mentioned)
{
    EXPECT(CSV("room,v\nlab,1.5\nTotal,1.5\n", ), LAB(2) ROW(3, "'room':'Total','v':1.5"),
           "x.csv:3: this looks like a row of totals");
}

Test(tables, limits)
{
    struct buffer file = {0};
    for (size_t size = 3 * MIB / 2; size < 8 * MIB; size *= 4) {
        buffer_printf(&file, "room,v\nlab,1.5\nx%*s,1\nlab,1.5\n", (int)size, "y");
        EXPECT(transcribe("x.csv", buffer_text(&file), (struct input_options){TYPED}), LAB(2) "3 !\n" LAB(4), "1 MiB");
        buffer_clear(&file);
    }
    for (int i = 0; i <= EVENT_MAX_ATTRIBUTES; i++)
        buffer_printf(&file, "c%d,", i);
    EXPECT(transcribe("x.csv", buffer_text(&file), (struct input_options){TYPED}), "", "the limit is 1024");
    buffer_free(&file);
}

Test(tables, a_number_with_a_symbol_stays_text_with_a_warning)
{
    EXPECT(READ("x.csv", "p\n$12.5\n", TYPED), "2 {'type':'T','p':'$12.5'}\n", "take off the symbol");
    EXPECT(READ("x.csv", "p\n15 %\n", TYPED), "2 {'type':'T','p':'15 %'}\n", "take off the symbol");
    EXPECT(READ("x.csv", "p\n$HOME\n$\n", TYPED), "2 {'type':'T','p':'$HOME'}\n3 {'type':'T','p':'$'}\n", "");
}
