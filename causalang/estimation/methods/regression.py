"""Standardisation (the g-formula): an outcome model's predictions, averaged over the units."""

from causalang.estimation.arm_means import adjusted_contrast
from causalang.estimation.continuous import at_doses
from causalang.estimation.estimands import EFFECTS_AND_MEANS
from causalang.estimation.mediation import for_mediation, natural_effect
from causalang.estimation.models import outcome_model
from causalang.estimation.over_time import over_time
from causalang.estimation.plan import MODELS_ALONE, ChosenTerms, Estimate, Plan, method
from causalang.estimation.sample import Sample
from causalang.estimation.terms import for_adjustment
from causalang.messages import Message


def _search(plan: Plan, sample: Sample) -> ChosenTerms:
    return (for_mediation if plan.estimand.mediators else for_adjustment)(plan, sample)


@method(
    Message(
        "Standardisation: an outcome model in each arm (linear, or logistic for a binary outcome), "
        "averaged. For a numeric treatment, one model, averaged over the change in dose. It also "
        "gives the NDE and the NIE."
    ),
    title=Message("standardisation by an outcome model"),
    assumptions={
        "outcome_model": outcome_model(
            Message("The mean outcome follows the fitted model, with its terms.")
        )
    },
    estimands=(*EFFECTS_AND_MEANS, "ATO", "NDE", "NIE"),
    search=_search,
    over_time=over_time(
        "regression", Message("the g-formula, by an outcome model at each stage"), MODELS_ALONE
    ),
    smooth=MODELS_ALONE,
    numeric=True,
)
def regression(plan: Plan, sample: Sample) -> Estimate:
    if plan.estimand.mediators:
        return natural_effect(plan, sample)
    if plan.estimand.numeric:
        return at_doses(plan, sample)
    return adjusted_contrast(plan, sample, weighted=False, modelled=True)
