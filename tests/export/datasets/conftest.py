import pytest
from typer.testing import CliRunner

from skytrail_export.datasets.cli import app


@pytest.fixture
def dataset_command():
    """The command in this process. A refusal comes out as its SkytrailError."""
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
