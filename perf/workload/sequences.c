#include "perf/workload/sequences.h"

#include "base/vector.h"

#define START_MICROS 1700000000000000

static void start_event(struct generator *g, const char *type, int64_t micros)
{
    buffer_printf(&g->events, "{\"type\":\"%s\",\"ts\":%lld", type, (long long)(START_MICROS + micros));
}

#define USERS 20
#define LOGIN_FORMS 4

/* Events are known by their positions, which are their times in milliseconds. */
struct user {
    VECTOR(int) failures, successes;                    /* the successes since the last failure */
    size_t in_window, unused, unpaired, recent_success; /* the first of each */
};

/* Adds what a success matches, for each form of rule. */
static void count_success(struct user *user, int oldest, uint64_t *matches)
{
    size_t failures = user->failures.count;
    while (user->in_window < failures && user->failures.items[user->in_window] < oldest)
        user->in_window++;
    while (user->recent_success < user->successes.count && user->successes.items[user->recent_success] < oldest)
        user->recent_success++;
    matches[0] += failures - user->in_window >= 5;
    matches[1] += user->successes.count - user->recent_success;
    if (failures - GREATER(user->unused, user->in_window) >= 20)
        user->unused = failures, matches[2]++;
    user->unpaired = GREATER(user->unpaired, user->in_window);
    if (user->unpaired < failures)
        user->unpaired++, matches[3]++;
}

/* Few users and many failures, so that each key's events grow with the window. Each site has a rule of each form. */
void workload_logins(struct generator *g)
{
    static const char *const forms[LOGIN_FORMS][2] = {
        {"Failure f{5,} -> Success s getData s.user, count(f) as tries, distinct(f.ip) as sources", ""},
        {"Success a -> not Failure f -> Success s getData s.user", ""},
        {"Failure f{20,} -> Success s getData s.user, count(f) as tries", " consume f"},
        {"Failure f -> Success s getData s.user, f.ip", " consume f, s"},
    };
    int seconds = g->window ? g->window : 10, sites = GREATER(g->rule_count / LOGIN_FORMS, 1);
    buffer_add_string(&g->rules, "event Failure (ts int, site int, user int, ip int)\n"
                                 "event Success (ts int, site int, user int, ip int)\n");
    for (int i = 0; i < g->rule_count; i++) {
        const char *const *form = forms[i % LOGIN_FORMS];
        int site = i / LOGIN_FORMS;
        buffer_printf(&g->rules, "rule l%d onEvent %s where f.site == %d and s.site == %d and f.user == s.user", i,
                      form[0], site, site);
        if (i % LOGIN_FORMS == 1)
            buffer_printf(&g->rules, " and a.site == %d and a.user == s.user", site);
        buffer_printf(&g->rules, " within %ds%s\n", seconds, form[1]);
    }
    struct user users[USERS] = {0};
    uint64_t matches[LOGIN_FORMS] = {0};
    for (int n = 0; n < g->event_count; n++) {
        int number = twister_range(&g->random, 0, USERS), ip = twister_range(&g->random, 0, 100);
        struct user *user = &users[number];
        bool succeeds = twister_range(&g->random, 0, 10) == 0;
        start_event(g, succeeds ? "Success" : "Failure", n * (int64_t)1000);
        buffer_printf(&g->events, ",\"site\":%d,\"user\":%d,\"ip\":%d}\n", number % sites, number, ip);
        if (succeeds)
            count_success(user, (int)GREATER(n - seconds * (int64_t)1000, 0), matches);
        else
            user->successes.count = user->recent_success = 0;
        g->events.failed |= !(succeeds ? VECTOR_ADD(&user->successes, n) : VECTOR_ADD(&user->failures, n));
    }
    for (int form = 0; form < LESSER(g->rule_count, LOGIN_FORMS); form++)
        g->notifications += matches[form];
    for (struct user *user = users; user < users + USERS; user++)
        free(user->failures.items), free(user->successes.items);
    g->knows_notifications = true;
}

#define SYMBOLS 100
#define JUMP_FORMS 3
#define USUAL_PRICE 10000
#define LEAST_JUMP 1000
#define MICROS_APART 10

enum jump_form {
    JUMP_SEQUENCE,
    JUMP_WINDOW,
    JUMP_CURRENT,
};

struct tick {
    int position, price;
};

struct symbol {
    VECTOR(struct tick) ticks;
    int close; /* 0 before the first */
};

/* Of the rules of one form, for a price `from` and a price `to`. Their constants rise, so the first to fail is last. */
static uint64_t count_jump(const struct generator *g, enum jump_form form, int from, int to)
{
    int step = 0;
    while (step * JUMP_FORMS + (int)form < g->rule_count &&
           (form == JUMP_SEQUENCE ? to > from * ((USUAL_PRICE + LEAST_JUMP + step) / (double)USUAL_PRICE)
                                  : to - from > LEAST_JUMP + step))
        step++;
    return (uint64_t)step;
}

static void write_jump_rule(struct generator *g, int number, int millis)
{
    int jump = LEAST_JUMP + number / JUMP_FORMS;
    buffer_printf(&g->rules, "rule j%d onEvent ", number);
    if (number % JUMP_FORMS == JUMP_SEQUENCE)
        buffer_printf(&g->rules, "Tick a -> Tick b getData b.price within %dms where b.price > a.price * %d.%04d",
                      millis, 1 + jump / USUAL_PRICE, jump % USUAL_PRICE);
    else if (number % JUMP_FORMS == JUMP_WINDOW)
        buffer_printf(&g->rules, "Tick a, Tick b getData b.price within %dms where b.price - a.price > %d", millis,
                      jump);
    else
        buffer_printf(&g->rules, "Close a, Tick b getData b.price where b.price > a.price + %d", jump);
    buffer_add_string(&g->rules, " and a.symbol == b.symbol\n");
}

/* Prices that barely move, but for one in 10,000 that jumps far enough for the first few rules of each form. */
void workload_jumps(struct generator *g)
{
    int millis = g->window ? g->window : 10;
    buffer_add_string(&g->rules, "event Tick (ts int, symbol int, price int)\n"
                                 "event Close (ts int, symbol int, price int)\n");
    for (int i = 0; i < g->rule_count; i++)
        write_jump_rule(g, i, millis);
    struct symbol symbols[SYMBOLS] = {0};
    for (int n = 0; n < g->event_count; n++) {
        int number = twister_range(&g->random, 0, SYMBOLS), price = USUAL_PRICE + twister_range(&g->random, 0, 10);
        int kind = twister_range(&g->random, 0, 10000);
        struct symbol *symbol = &symbols[number];
        size_t held = symbol->ticks.count;
        bool closes = kind < 100;
        price += kind == 100 ? LEAST_JUMP + 10 : 0;
        start_event(g, closes ? "Close" : "Tick", n * (int64_t)MICROS_APART);
        buffer_printf(&g->events, ",\"symbol\":%d,\"price\":%d}\n", number, price);
        if (closes) {
            symbol->close = price;
            g->notifications += held ? count_jump(g, JUMP_CURRENT, price, symbol->ticks.items[held - 1].price) : 0;
            continue;
        }
        g->notifications += symbol->close ? count_jump(g, JUMP_CURRENT, symbol->close, price) : 0;
        while (held-- && (n - symbol->ticks.items[held].position) * (int64_t)MICROS_APART <= millis * (int64_t)1000) {
            int earlier = symbol->ticks.items[held].price;
            g->notifications += count_jump(g, JUMP_SEQUENCE, earlier, price) +
                                count_jump(g, JUMP_WINDOW, earlier, price) + count_jump(g, JUMP_WINDOW, price, earlier);
        }
        g->events.failed |= !VECTOR_ADD(&symbol->ticks, (struct tick){n, price});
    }
    for (struct symbol *symbol = symbols; symbol < symbols + SYMBOLS; symbol++)
        free(symbol->ticks.items);
    g->knows_notifications = true;
}
