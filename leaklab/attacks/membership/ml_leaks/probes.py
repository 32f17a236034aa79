"""Inputs that are known not to be members, for setting a threshold."""

from typing import Literal

import numpy as np
from scipy import sparse

from leaklab.attacks.membership.view import AttackerView
from leaklab.data.records import Inputs, Records
from leaklab.errors import UnmetNeedError

ProbeKind = Literal["auto", "uniform", "coins", "auxiliary", "marginals"]


def choose_probes(view: AttackerView, kind: ProbeKind) -> ProbeKind:
    """
    The kind of probe to use. Raises `UnmetNeedError` if the chosen kind cannot be made.

    `auto` follows the paper where it can: uniform pixels for images, fair coins for independent
    binary features. Elsewhere it takes the attacker's own records or, with none, the marginals.
    """
    records = view.candidates
    if kind == "auxiliary" and not len(view.auxiliary):
        raise UnmetNeedError("there are no auxiliary records to probe with. Use probes=marginals.")
    if kind in ("uniform", "coins") and records.is_sparse:
        raise UnmetNeedError(f"sparse inputs have no range for {kind} probes. Use probes=auto.")
    if kind != "auto":
        return kind
    if len(records.shape) > 1:
        return "uniform"
    one_hot = records.blocks is not None and len(set(records.blocks)) < len(records.blocks)
    if not (records.is_sparse or one_hot) and np.isin(records.inputs, (0, 1)).all():
        return "coins"
    return "auxiliary" if len(view.auxiliary) else "marginals"


def draw_probes(view: AttackerView, kind: ProbeKind, count: int) -> Records:
    """So many probes of that kind."""
    examples = view.auxiliary if len(view.auxiliary) else view.candidates
    rng, shape = view.generator("probes"), (count, *examples.shape)
    if kind == "auxiliary":
        return examples[:count]
    if kind == "marginals":
        return examples.unlabelled(_from_marginals(examples, count, rng))
    if kind == "coins":
        return examples.unlabelled(rng.integers(2, size=shape).astype(np.float32))
    axis = None if len(examples.shape) > 1 else 0
    low, high = np.nanmin(examples.inputs, axis), np.nanmax(examples.inputs, axis)
    return examples.unlabelled(
        rng.uniform(np.nan_to_num(low), np.nan_to_num(high), shape).astype(np.float32)
    )


def _from_marginals(records: Records, count: int, rng: np.random.Generator) -> Inputs:
    """Each raw column comes from a record of its own, so one-hot blocks stay valid."""
    if records.is_sparse:
        entries = records.inputs.tocoo()
        picked = rng.integers(entries.nnz, size=entries.nnz * count // len(records))
        rows, columns = rng.integers(count, size=len(picked)), entries.col[picked]
        once = np.unique(rows * records.shape[0] + columns, return_index=True)[1]
        cells = entries.data[picked[once]], (rows[once], columns[once])
        return sparse.csr_array(sparse.coo_matrix(cells, (count, *records.shape)))
    flat = records.inputs.reshape(len(records), -1)
    features = np.arange(flat.shape[1])
    blocks = features if records.blocks is None else records.blocks
    donors = rng.integers(len(records), size=(count, blocks.max() + 1))
    return flat[donors[:, blocks], features].reshape(count, *records.shape)
