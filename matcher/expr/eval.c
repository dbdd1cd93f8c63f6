/* An evaluator's memory and budget. operations.c runs the code. */
#include "matcher/expr/eval.h"

#define SCRATCH_BYTES (256 * MIB)

bool evaluator_init(struct evaluator *evaluator, struct work_terms terms, struct error *error)
{
    evaluator->turn.terms = terms;
    evaluator->extractor = extractor_create();
    return (evaluator->extractor || error_no_memory(error)) && arena_init(&evaluator->scratch, SCRATCH_BYTES, error);
}

void evaluator_destroy(struct evaluator *evaluator)
{
    arena_destroy(&evaluator->scratch);
    hs_free_scratch(evaluator->scan_scratch);
    extractor_destroy(evaluator->extractor);
}

bool evaluator_charge(struct evaluator *evaluator, uint64_t work)
{
    bool allowed = evaluator->payer ? work_spend(evaluator->payer, &evaluator->turn, work)
                                    : (evaluator->unpaid += work) <= EVAL_FREE_WORK;
    evaluator->faulted |= !allowed;
    return allowed;
}
