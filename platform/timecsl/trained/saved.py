"""A finished model on disk: safetensors and JSON, with everything needed to predict and no code."""

import os
import textwrap
from dataclasses import asdict
from typing import Any

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from timecsl.config import RunConfig
from timecsl.data.batch import DataInfo
from timecsl.errors import ConfigError, DamagedError, StoreError
from timecsl.method import Method
from timecsl.registry import MethodReference, find_method, installed_methods
from timecsl.storage.checksums import checksum, read_weights
from timecsl.storage.folder import FORMAT_VERSION, Folder
from timecsl.trained.calibration import Calibration
from timecsl.trained.migration import read_migrated
from timecsl.trained.model import Model
from timecsl.trained.readout import Readout
from timecsl.trained.shipped import run_folder


class _Record(BaseModel):
    config: RunConfig
    data: DataInfo
    output_order: tuple[int, ...] | None
    calibration: Calibration = Calibration()


def build_method(method: type[Method], config: RunConfig, info: DataInfo) -> Method:
    """A new method whose weights depend on the run's seed alone. The caller's random state is untouched."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        return method(method.Config(**config.method_settings), info, config.supervision)


def tensors_to_bytes(tensors: dict[str, torch.Tensor], **metadata: str) -> bytes:
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {"format_version": str(FORMAT_VERSION), **metadata})


def save_model(model: Model, folder: Folder) -> None:
    tensors = model.method.state_dict(prefix="method.") | model.marks
    if model.head is not None:
        tensors |= model.head.state_dict(prefix="readout.")
    weights = tensors_to_bytes(tensors)
    folder.write("model.safetensors", weights)
    record = {
        "config": model.config.model_dump(mode="json"),
        "data": asdict(model.info),
        "output_order": model.output_order,
        "weights_sha256": checksum(weights),
    }
    if model.calibration != Calibration():
        record["calibration"] = model.calibration.model_dump(mode="json")
    folder.write_record("model.json", record)


def read_model_record(folder: Folder, method: MethodReference | None = None) -> dict[str, Any]:
    if not folder.has("model.json"):
        hint = (
            f" It is a sweep: name one of the folders in {folder / 'runs'}."
            if folder.has("sweep.json")
            else ""
        )
        raise StoreError(f"{folder} holds no finished run (model.json is missing).{hint}")
    record = read_migrated(folder, "model.json", method)
    try:
        _Record.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise DamagedError(f"{folder / 'model.json'} is damaged: {place}: {first['msg']}.") from error
    return record


def load_model(
    run: str | os.PathLike[str] | Folder, method: MethodReference | None = None, device: str = "cpu"
) -> Model:
    """Load a finished run. A method that is not installed must be named, as the file is never trusted."""
    folder = run_folder(run)
    record = read_model_record(folder, method)
    try:
        stored = _Record.model_validate(record)
        config = stored.config
        if method is None and config.method_name not in installed_methods():
            raise StoreError(
                f"{folder} was trained with {config.method_name!r}, which is not an installed method. "
                "Name its class with `--method FILE.py:CLASS`, or `method=` in Python."
            )
        module = build_method(find_method(method or config.method_name), config, stored.data)
        tensors = safetensors.torch.load(read_weights(folder))
        module.load_state_dict(
            {k.removeprefix("method."): v for k, v in tensors.items() if k.startswith("method.")}
        )
        head = (
            Readout(tensors["readout.weight"], tensors["readout.bias"])
            if "readout.weight" in tensors
            else None
        )
    except (safetensors.SafetensorError, RuntimeError, LookupError, ValueError, ArithmeticError) as error:
        if isinstance(error, ConfigError):  # the method that was named, and not the model
            raise
        cause = textwrap.shorten(str(error), 200)
        raise DamagedError(f"The model in {folder} is damaged or does not fit its method: {cause}") from error
    marks = {name: tensor for name, tensor in tensors.items() if not name.startswith(("method.", "readout."))}
    return Model(
        module.to(device), config, stored.output_order, head and head.to(device), stored.calibration, marks
    )
