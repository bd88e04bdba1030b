"""Values from disentanglement_lib, icebeem and the code of Brady et al., where their files are present."""

import json

import numpy as np
import pytest

from timecsl.metrics import score_file
from timecsl.metrics.variants import r2_by_slot


@pytest.mark.parametrize("kind", ["factors", "codes_swapped", "jacobian", "p_means"])
def test_golden_values(shared, kind):
    folder = shared / "golden"
    cases = [
        c for c in json.loads((folder / "expected.json").read_text())["cases"].values() if kind in c["arrays"]
    ]
    assert cases
    for case in cases:
        path, expected = folder / case["file"], case["expected"]
        if kind == "factors":
            # The harder test and the quicker one: on files this small the default is the reference itself.
            found = score_file(path, dci_backend="lightgbm").values
            with np.load(path) as file:
                slots = file["codes"].reshape(len(file["codes"]), -1, file["slot_dim"])
                found["r2_matrix_factor_by_slot"] = r2_by_slot(slots, file["factors"])
        elif kind == "codes_swapped":
            # On 200 heavy-tailed rows, LightGBM's thresholds put DCI just outside the tolerance.
            backend = "auto" if "nonlinear" in path.name else "lightgbm"
            found = score_file(path, folder / "curves.npz", dci_backend=backend).values
        else:
            found = score_file(path).values
        for name, golden in expected.items():
            np.testing.assert_allclose(
                found[name], golden["value"], rtol=0, atol=golden["atol"], err_msg=f"{path.name}: {name}"
            )
