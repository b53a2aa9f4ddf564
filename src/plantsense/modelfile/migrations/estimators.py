"""Migrations of the published methods' estimators."""

from plantsense.modelfile.migrations.steps import Fields, migrates

_CONSTANTS = {"ClusteringRBF": {"target_margin_": 0.25}, "FuzzyLSSVR": {"fuzziness_": 2.0}}


@migrates("estimator", 1)
def _with_constants(old: Fields) -> Fields:
    return old | {"learned": old["learned"] | _CONSTANTS.get(old["name"], {}), "tuples": []}
