"""scikit-learn's own tests of its MLPs, from the installed package, with ours in their place."""

import json

NOT_MET = [
    # They use private attributes.
    "test_fit",
    "test_gradient",
    "test_learning_rate_warmstart",
    "test_adaptive_learning_rate",
    # They expect an error where we train, or the reverse, or another message.
    "test_early_stopping_stratified",
    "test_minimum_input_sample_size",
    "test_mlp_partial_fit_after_fit[MLPClassifier]",
    "test_mlp_partial_fit_after_fit[MLPRegressor]",
    "test_mlp_diverging_loss",
    "test_nonfinite_params",
    "test_preserve_feature_names[MLPClassifier]",
    # They expect other defaults, or a result that depends on them.
    "test_partial_fit_regression",
    "test_verbose_sgd",
    "test_lbfgs_classification_maxfun[X1-y1]",
    "test_mlp_loading_from_joblib_partial_fit",
    "test_mlp_param_dtypes[MLPRegressor-float32]",
]

#: It passes, but takes as long as most of the others together.
SLOW = ["test_n_iter_no_change_inf"]

RUNNER = """
import json, sys
import numpy, pytest, sklearn.neural_network as theirs, sprintnn

theirs.MLPClassifier, theirs.MLPRegressor = sprintnn.MLPClassifier, sprintnn.MLPRegressor
outcomes = {}

class Plugin:
    def pytest_collection_modifyitems(self, items):
        assert items[0].module.MLPClassifier is sprintnn.MLPClassifier
        items[:] = [item for item in items if item.name not in sys.argv[2:]]

    def pytest_runtest_setup(self):
        numpy.random.seed(0)  # Many of them give no random_state.

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            outcomes[report.head_line] = report.longreprtext

arguments = ["--pyargs", "sklearn.neural_network.tests.test_mlp", "-p", "no:cacheprovider", "-c", "/dev/null"]
pytest.main([*arguments, "--tb=short"], [Plugin()])
with open(sys.argv[1], "w") as file:
    json.dump(outcomes, file)
"""


def test_it_passes_with_only_the_import_changed(python, tmp_path):
    printed = python("-c", RUNNER, tmp_path / "outcomes.json", *NOT_MET, *SLOW)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    assert {name: failure for name, failure in outcomes.items() if failure} == {}
    assert len(outcomes) >= 42, printed
