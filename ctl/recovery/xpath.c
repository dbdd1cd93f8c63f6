#include "ctl/recovery/xpath.h"

#include "base/utf8.h"

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <stdlib.h>

#define PARSE_OPTIONS                                                                                                  \
    (XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NOBLANKS | XML_PARSE_COMPACT)
#define COMPARISONS_IN_A_STEP 256

struct xpath {
    xmlXPathContext *context;
    xmlXPathCompExpr *compiled;
    int problem, column; /* the first since it was last cleared */
};

/* libxml2 counts each call as one step, though these take time for every pair of characters or arguments. */
static const struct costly_function {
    const char *name;
    xmlXPathFunction call;
} costly_functions[] = {
    {"concat", xmlXPathConcatFunction},
    {"contains", xmlXPathContainsFunction},
    {"substring-after", xmlXPathSubstringAfterFunction},
    {"substring-before", xmlXPathSubstringBeforeFunction},
    {"translate", xmlXPathTranslateFunction},
};

static const struct costly_function *find_costly(const xmlChar *name)
{
    for (size_t i = 0; i < COUNT_OF(costly_functions); i++)
        if (strcmp((const char *)name, costly_functions[i].name) == 0)
            return &costly_functions[i];
    return NULL;
}

static void call_costly(xmlXPathParserContext *parser, int count)
{
    xmlXPathContext *context = parser->context;
    const struct costly_function *function = find_costly(context->function);
    size_t first = 0, all = 0;
    for (int i = 0; i < count && count <= parser->valueNr; i++) {
        xmlChar *argument = xmlXPathCastToString(parser->valueTab[parser->valueNr - count + i]);
        all += (size_t)xmlStrlen(argument);
        first = i ? first : all;
        xmlFree(argument);
        size_t comparisons = function->call == xmlXPathConcatFunction ? all : first * (all - first);
        context->opCount += comparisons / COMPARISONS_IN_A_STEP;
        if (context->opCount > context->opLimit) {
            context->opCount = context->opLimit;
            xmlXPathErr(parser, XPATH_OP_LIMIT_EXCEEDED);
            return;
        }
    }
    function->call(parser, count);
}

static xmlXPathFunction look_up(UNUSED void *data, const xmlChar *name, const xmlChar *space)
{
    return !space && find_costly(name) ? call_costly : NULL;
}

static void keep_problem(void *context, xmlError *problem)
{
    struct xpath *xpath = context;
    if (!xpath->problem) {
        xpath->problem = problem->code - XML_XPATH_EXPRESSION_OK;
        xpath->column = problem->int1 + 1;
    }
}

static void say_nothing(UNUSED void *context, UNUSED const char *format, ...)
{
}

static bool explain(const struct xpath *xpath, struct error *error)
{
    switch (xpath->problem) {
    case XPATH_OP_LIMIT_EXCEEDED:
        return error_set(error,
                         "the XPath expression needs more than the limit of %d steps for one message; simplify it",
                         XPATH_MAX_STEPS);
    case XPATH_RECURSION_LIMIT_EXCEEDED:
        return error_set(error, "the XPath expression is nested too deeply; simplify it");
    case XPATH_UNKNOWN_FUNC_ERROR:
        return error_set(error, "the expression calls a function that XPath 1.0 does not have");
    case XPATH_UNDEF_VARIABLE_ERROR:
    case XPATH_FORBID_VARIABLE_ERROR:
    case XPATH_UNDEF_PREFIX_ERROR:
        return error_set(error, "the XPath expression can have no variables or namespace prefixes");
    case XPATH_INVALID_ARITY:
    case XPATH_INVALID_TYPE:
    case XPATH_INVALID_OPERAND:
        return error_set(error, "in the XPath expression, a function or an operator has the wrong arguments");
    case XPATH_MEMORY_ERROR:
        return error_no_memory(error);
    default:
        return error_set(error,
                         "the XPath expression is malformed near byte %d; an example is "
                         "//content[contains(., 'heat')]",
                         GREATER(xpath->column, 1));
    }
}

static bool compile(struct xpath *xpath, struct text expression, struct error *error)
{
    if (expression.length > XPATH_MAX_BYTES)
        return error_set(error, "the XPath expression is over the limit of %d bytes", XPATH_MAX_BYTES);
    if (!expression.length || !utf8_valid(expression) || memchr(expression.data, '\0', expression.length))
        return error_set(error, "the XPath expression must be some text in UTF-8, such as //sender");
    char string[XPATH_MAX_BYTES + 1];
    *(char *)mempcpy(string, expression.data, expression.length) = '\0';
    xmlInitParser();
    xmlSetGenericErrorFunc(NULL, say_nothing); /* for this thread, which would print some problems */
    xmlXPathContext *context = xpath->context = xmlXPathNewContext(NULL);
    if (!context)
        return error_no_memory(error);
    context->error = (xmlStructuredErrorFunc)keep_problem; /* libxml2 2.12 made its second parameter const */
    context->userData = xpath;
    context->opLimit = XPATH_MAX_STEPS;
    context->flags = XML_XPATH_CHECKNS | XML_XPATH_NOVAR;
    xmlXPathRegisterFuncLookup(context, look_up, NULL);
    xpath->compiled = xmlXPathCtxtCompile(context, (const xmlChar *)string);
    if (!xpath->compiled)
        return explain(xpath, error);
    /* Unknown functions show only when they are called. */
    bool selected;
    return xpath_test(xpath, TEXT("<fipa-message act=\"inform\"><content/></fipa-message>"), &selected, error);
}

struct xpath *xpath_compile(struct text expression, struct error *error)
{
    struct xpath *xpath = calloc(1, sizeof *xpath);
    if (xpath ? compile(xpath, expression, error) : error_no_memory(error))
        return xpath;
    xpath_free(xpath);
    return NULL;
}

void xpath_free(struct xpath *xpath)
{
    if (!xpath)
        return;
    xmlXPathFreeCompExpr(xpath->compiled);
    xmlXPathFreeContext(xpath->context);
    free(xpath);
}

bool xpath_test(struct xpath *xpath, struct text document, bool *selected, struct error *error)
{
    xmlDoc *tree = xmlReadMemory(document.data, (int)document.length, NULL, NULL, PARSE_OPTIONS);
    if (!tree)
        return error_set(error, "libxml2 cannot read a message's XML form");
    xmlXPathContext *context = xpath->context;
    context->doc = tree;
    context->node = (xmlNode *)tree;
    context->contextSize = context->proximityPosition = 1;
    context->opCount = 0;
    xpath->problem = 0;
    int result = xmlXPathCompiledEvalToBoolean(xpath->compiled, context);
    context->doc = NULL;
    context->node = NULL;
    xmlFreeDoc(tree);
    *selected = result > 0;
    return (result >= 0 && !xpath->problem) || explain(xpath, error);
}
