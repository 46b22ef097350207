"""Optuna's own tests of what every sampler must do."""

from functools import partial

import pytest

from skytrail_export.tuning import ChoaEvolSampler

contract = pytest.importorskip("optuna.testing.pytest_samplers")

pytestmark = pytest.mark.filterwarnings("ignore:The distribution is specified")


class TestContract(
    contract.BasicSamplerTestCase, contract.RelativeSamplerTestCase, contract.MultiObjectiveSamplerTestCase
):
    @pytest.fixture(params=["screened", "choa-evol"])
    def sampler(self, request):
        return partial(ChoaEvolSampler, budget=10, seed=0, form=request.param)
