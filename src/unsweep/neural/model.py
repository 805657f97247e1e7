"""An ensemble of networks, and the file that holds it."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from unsweep.errors import InputError
from unsweep.files import atomic_path
from unsweep.neural.network import Network
from unsweep.neural.recipe import Recipe
from unsweep.threads import available_cores

MODEL_NAME = "model.safetensors"
SHIPPED = Path(__file__).parent / "weights" / MODEL_NAME
FORMAT = "unsweep network 1"
_FOREIGN = "is not a model from `unsweep net train`, or is damaged"


@dataclass(frozen=True, eq=False)
class Model:
    """Trained networks, and the recipe that made them."""

    recipe: Recipe
    networks: tuple[Network, ...]

    @property
    def device(self) -> torch.device:
        return self.networks[0].log_weights.device

    def save(self, path: str | Path) -> None:
        write_tensors(path, nn.ModuleList(self.networks).state_dict(), recipe=self.recipe.to_json())


def write_tensors(path: str | Path, tensors: dict[str, Tensor], **metadata: str) -> None:
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(on_cpu, {"format": FORMAT} | metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """What `write_tensors` wrote: numbers and text only, so that reading runs no code."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise InputError(f"is not in this version's format, '{FORMAT}'", path)
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except SafetensorError:
        raise InputError(_FOREIGN, path) from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError("holds weights that are not finite", path)
    return tensors, metadata


def load_model(path: str | Path | None = None, device: str = "cpu") -> Model:
    """Read the shipped model, or one that `train` made (its file or folder), onto a device."""
    target = torch_device(device)
    path = Path(path or SHIPPED)
    path = path / MODEL_NAME if path.is_dir() else path
    if not path.is_file():
        raise InputError("no such model file", path)
    weights, metadata = read_tensors(path)
    recipe = Recipe.from_json(metadata.get("recipe", ""), path)
    networks = tuple(Network(recipe) for _ in range(recipe.networks))
    try:
        nn.ModuleList(networks).requires_grad_(False).load_state_dict(weights)
    except RuntimeError:
        raise InputError(_FOREIGN, path) from None
    return Model(recipe, tuple(network.to(target) for network in networks))


def use_threads(count: int | None = None) -> int:
    """Set PyTorch's threads, by default to the cores that are allowed, and return how many."""
    torch.set_num_threads(min(count or available_cores(), available_cores()))
    return torch.get_num_threads()


def torch_device(name: str) -> torch.device:
    """The device called "cpu", "cuda" or "cuda:N", if there is one."""
    count = 0 if name == "cpu" else torch.cuda.device_count()
    present = ["cpu", *(["cuda"] if count else []), *(f"cuda:{index}" for index in range(count))]
    if name not in present:
        raise InputError(f"--device {name} is not available; PyTorch has {', '.join(present)}")
    return torch.device(name)
