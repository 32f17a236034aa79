"""The pass over tokens, and the attacks' formulas, against known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leaklab.attacks import EzMia, MinK, Reference, Wbc
from leaklab.attacks.membership.tokens.wbc import share_of_windows
from leaklab.data.tasks.language import PADDING, TextSignals
from leaklab.models.language import token_pass as passes
from tests.language import tiny

GAINS = np.array([0.5, -0.2, 1, -0.9, 0.3, 0.1])


def signals(log_p, is_wrong, z=None, start=0):
    """Of one text."""
    log_p = np.asarray(log_p, float)
    outputs = np.concatenate([[0], log_p, 0 * log_p, 0 * log_p if z is None else z, is_wrong])
    return TextSignals(outputs[None], np.array([start]))


def score(attack, gains, is_wrong):
    base = SimpleNamespace(base_signals=signals(np.full(len(gains), -3.0), is_wrong))
    return attack.scores_of(signals(np.asarray(gains) - 3, is_wrong), base)[0]


def test_the_measures_of_one_token():
    log_p, entropy, z, is_wrong = passes._measure(
        torch.tensor([[0.7, 0.2, 0.1]]).log() + 5, torch.tensor([1])
    )[0].tolist()
    assert [log_p, entropy, z, is_wrong] == pytest.approx(
        [np.log(0.2), 0.80182, -1.14861, 1], abs=1e-5
    )


def test_the_formulas():
    errors = [0, 1, 1, 1, 1, 0]
    share = score(EzMia(), GAINS, errors)
    assert share / (1 - share) == pytest.approx(1.1818, abs=1e-4)
    assert score(Reference(), [np.log(0.7 / 0.5)], [0]) == pytest.approx(0.33647, abs=1e-5)
    shares = [share_of_windows(GAINS[None], np.ones((1, 6), bool), w)[0] for w in (2, 3, 4)]
    assert shares[:2] == [0.8, 0.5]
    assert score(Wbc(), GAINS, errors) == pytest.approx((sum(shares) + 7) / 10)
    lowest = signals(np.zeros(11), [0] * 10 + [-1], z=[*range(5, -5, -1), -99])
    assert MinK().scores_of(lowest, None)[0] == -3.5


def test_ez_mia_ranks_no_errors_first_and_then_no_losses():
    no_errors, no_losses = score(EzMia(), GAINS, [0] * 6), score(EzMia(), GAINS, [0, 0, 1, 0, 1, 0])
    assert no_errors > no_losses > score(EzMia(), GAINS, [0, 1, 1, 0, 0, 0])


@given(
    st.lists(st.floats(-2, 2, width=16), min_size=1, max_size=12),
    st.integers(0, 4),
    st.integers(1, 14),
)
def test_windows_skip_the_prompt_and_the_padding(gains, prompt, width):
    padded = np.array([[0.0] * prompt + gains + [0.0] * 3])
    is_scored = np.array([[False] * prompt + [True] * len(gains) + [False] * 3])
    size = min(width, len(gains))
    votes = [sum(gains[at : at + size]) > 0 for at in range(len(gains) - size + 1)]
    assert share_of_windows(padded, is_scored, width)[0] == pytest.approx(np.mean(votes))


@torch.no_grad()
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_token_matches_transformers_own_loss(side, monkeypatch):
    monkeypatch.setattr(passes, "_SLICE_LOGITS", 1000)
    model, texts = tiny.gpt2(initializer_range=0.3), tiny.sentences(9, lengths=(2, 30))
    batch = tiny.tokenizer(padding_side=side)(texts, padding=True, return_tensors="pt")
    ids, mask = batch["input_ids"], batch["attention_mask"].bool()
    places = (mask.cumsum(1) - 1).clamp(min=0)
    theirs = model(
        ids,
        attention_mask=mask,
        position_ids=places,
        labels=ids.masked_fill(places == 0, -100).masked_fill(~mask, -100),
    )
    tokens = torch.full(ids.shape, PADDING)
    for row, own, is_real in zip(tokens, ids, mask, strict=True):
        row[: is_real.sum()] = own[is_real]
    ours = TextSignals(passes.token_pass(model, tokens, most_tokens=70).numpy(), np.zeros(9, int))
    counted = mask[:, 1:] & mask[:, :-1]
    log_p = theirs.logits[:, :-1].log_softmax(2).gather(2, ids[:, 1:, None])[..., 0]
    np.testing.assert_allclose(ours.token_log_p[ours.is_scored], log_p[counted], atol=1e-4)
    assert -ours.token_log_p.sum() / ours.is_scored.sum() == pytest.approx(theirs.loss.item(), 1e-5)
    is_wrong = theirs.logits[:, :-1].argmax(2) != ids[:, 1:]
    assert (ours.is_wrong[ours.is_scored] == is_wrong[counted].numpy()).all()


def test_a_text_is_reproduced_if_all_its_continuation_is_the_first_guess():
    def reproduced(is_wrong, start=0):
        return signals(np.zeros(len(is_wrong)), is_wrong, start=start).is_reproduced[0]

    assert reproduced([1] * 9 + [0] * 10 + [-1] * 5)
    assert not reproduced([1] * 10 + [0] * 9)
    assert not reproduced([0] * 12)
    assert reproduced([1] * 49 + [0] * 50 + [1] * 30)
    assert (reproduced([1] * 3 + [0] * 10, 4), reproduced([1] * 4 + [0] * 10, 4)) == (True, False)
