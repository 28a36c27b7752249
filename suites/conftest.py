"""What all the TorchRL workloads share: the device, the seed and checks of the environment."""

import importlib
import importlib.util
import os

import pytest

# Nothing is rendered, and dm_control fails to import where there is no display.
os.environ.setdefault("MUJOCO_GL", "disable")
# The on-policy batches hold `action_log_prob`, which is the key's name in this mode.
os.environ.setdefault("COMPOSITE_LP_AGGREGATE", "0")

DEVICES = ("cpu", "cuda")
INSTALL = "pip install torch==2.14.1 torchrl==0.14.1 dm_control==1.0.54"


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=DEVICES,
        default=os.environ.get("BENCHDUET_DEVICE") or "cpu",
        help="where tensors and modules live (default: $BENCHDUET_DEVICE, else cpu)",
    )


def pytest_configure(config):
    for package in ("torch", "tensordict", "torchrl"):
        if importlib.util.find_spec(package) is None:
            raise pytest.UsageError(
                f"The TorchRL suites need {package}, which is not installed. Run `{INSTALL}`."
            )
    device = config.getoption("--device")
    if device not in DEVICES:  # argparse does not check a default.
        raise pytest.UsageError(f"BENCHDUET_DEVICE is {device!r}. Set it to cpu or cuda.")
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise pytest.UsageError(
                f"--device cuda needs a GPU, and torch {torch.__version__} finds none. Check "
                "`nvidia-smi` and CUDA_VISIBLE_DEVICES, or use --device cpu."
            )


@pytest.fixture
def device(request):
    """The device of `--device`, with torch's generators freshly seeded."""
    import torch

    torch.manual_seed(0)
    # With an index, it compares equal to the device of the tensors made on it.
    return torch.device("cuda:0" if request.config.getoption("--device") == "cuda" else "cpu")


@pytest.fixture
def require_extension():
    """A check for benchmarks that need TorchRL's C++ extension; the others run without it."""
    import torch
    import torchrl

    def check():
        try:
            importlib.import_module("torchrl._torchrl")
        except ImportError as error:
            cause = " ".join(str(error).split())
        else:
            return
        # One line, remedy first: a report shows the last line of an error, and may shorten it.
        pytest.fail(
            f"The C++ extension of torchrl {torchrl.__version__} does not load with torch "
            f"{torch.__version__}. torch 2.14.1 fits torchrl 0.14.1 and 0.15.0; in a checkout, "
            f"run `python setup.py build_ext --inplace`. Cause: {cause}",
            pytrace=False,
        )

    return check


@pytest.fixture
def dm_control():
    """Skips the rollouts where their simulator is missing, without importing it elsewhere."""
    if importlib.util.find_spec("dm_control") is None:
        pytest.skip(f"The rollouts need dm_control. Run `{INSTALL}`.")
