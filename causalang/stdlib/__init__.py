"""All that a user can declare or ask: one module for each family, each question beside its report.

This index says which module registers which word, so that a program loads only those it uses.
"""

from collections.abc import Sequence

from causalang.dsl import tree
from causalang.interpreter.registry import DECLARATIONS, FORMS, GLOSSARIES, QUESTIONS, TOPICS
from causalang.lazy import submodules

__getattr__ = submodules(__name__)


def _family(
    module: str,
    questions: str = "",
    declarations: Sequence[type[tree.Statement]] = (),
    topics: str = "",
    forms: str = "",
    glossaries: str = "",
) -> None:
    path = f"{__name__}.{module}"
    DECLARATIONS.modules.update(dict.fromkeys(declarations, path))
    for registry, names in (
        (QUESTIONS, questions),
        (TOPICS, topics),
        (FORMS, forms),
        (GLOSSARIES, glossaries),
    ):
        registry.modules.update(dict.fromkeys(names.split(), path))


_family("data", "", [tree.Data], "data")
_family("bindings", "", [tree.Bind, tree.Keep], "bind keep")
_family("describe", "describe")

_family("diagnostics", "balance overlap")
_family("sensitivity", "sensitivity")
_family("simpson", "simpson decompose")
_family("power", "power")
_family("regress", "regress")

_family("discovery", "equivalence")
_family("independence", "test")
_family("discovery", "discover")

_family("estimates", "estimate estimable compare")

_family("exchange", "export", [tree.Import], topics="import")

_family("adjustment", "backdoor adjustment spoilers")
_family("frontdoor", "frontdoor")
_family("instruments", "instruments")
_family("identification", "identify identifiable")
_family("separation", "dsep paths separators independencies")

_family("graph_comparison", "same_graph equivalent differences")

_family("checking", "why assert")
_family("help", "help", topics="names expressions digits via with")
_family(
    "variables",
    declarations=[
        *(tree.Edges, tree.Variables, tree.Let, tree.RemoveEdges, tree.RemoveVariables),
        *(tree.NewModel, tree.UseModel, tree.Include),
    ],
    topics="edges var latent selected let remove model use include",
)

_family("pictures", "draw")
_family("plots", "plot")

_family(
    "clauses",
    declarations=[tree.Clause, tree.RemovePredicate, tree.RemoveFact],
    topics="facts rules aggregates or set",
)
_family("predicates", glossaries="predicates")
_family("queries", "supposing", topics="queries", forms="query")
_family("graph_rules", declarations=[tree.Never, tree.EdgeRule], topics="never edge_rules")
_family("sets", "parents children ancestors descendants size union intersection without")

_family("mechanisms", "", [tree.Define, tree.TableEntry], "mechanisms distributions tables")
_family("simulation", "show repeat", [tree.Simulate], "simulate")
_family("fit", "", [tree.Fit], "fit")
_family("bounds", "bounds")
_family("symbols", "", [tree.Symbols], "symbol")
_family("factorize", "factorize")
_family("quantities", "P E Var Cov Corr ATE ATT ATU ATO NDE NIE", forms="arithmetic")
