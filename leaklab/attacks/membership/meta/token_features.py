"""How one language model's tokens compare with the shadows', and with its base's."""

import numpy as np

from leaklab.data.tasks import Signals

_EDGES = (-7.0, -4.0, -1.5)
"""Of ln p, between four bands of tokens from the rarest to the easiest."""
_CLIP = 0.3


class TokenStatistics:
    """
    Each token's mean ln p over some of the shadows, with its text and without it.

    With a a model's ln p, the residual is r = a − (a_in + a_out)/2. d = a_in − a_out is where
    membership moves the token, and Δ = a − ln q is the gain over the base model.
    """

    def __init__(
        self, signals: Signals, sides: dict[str, np.ndarray], base: Signals | None
    ) -> None:
        """`sides` marks, for `in` and `out`, the shadows on that side of each record."""
        self.is_scored = signals.is_scored[0]
        self.own_log_p = signals.token_log_p
        # A model's last steps shift all its tokens alike, which says nothing of any one text.
        levels = self.own_log_p.mean(axis=(1, 2), where=self.is_scored, keepdims=True)
        self.log_p = (self.own_log_p - levels + levels.mean()) * self.is_scored
        self.is_wrong = signals.is_wrong
        means = {
            name: np.einsum("mr,mrt->rt", (side / side.sum(axis=0)).astype(np.float32), self.log_p)
            for name, side in sides.items()
        }
        self.middle, self.effect = (means["in"] + means["out"]) / 2, means["in"] - means["out"]
        self.base = None if base is None else base.token_log_p
        bands = np.digitize(self.middle, _EDGES)
        self.bands = [self.is_scored & (bands == band) for band in range(len(_EDGES) + 1)]
        self.counts = self.is_scored.sum(axis=1).clip(1)

    def features(self, model: int) -> dict[str, np.ndarray]:
        """
        By name, one model's features on each record. Each sum is divided by √tokens.

            residual in band k      Σ r over the tokens of that band; `effect` is the same of d
            clipped residual        Σ r, with each clipped to ±0.3, so that no one token decides
            signs                   Σ sign r
            projection              Σ r·d / ‖d‖
            spread                  ln ‖r‖, and ln ‖d‖
            gain, gains at errors   Σ Δ, and EZ-MIA's share of it where the guess is wrong
        """
        residual, effect = self.log_p[model] - self.middle, self.effect
        features = {"tokens": np.log(self.counts)}
        for band, marks in enumerate(self.bands):
            features[f"residual in band {band}"] = self._sum(residual * marks)
            features[f"effect in band {band}"] = self._sum(effect * marks)
            features[f"tokens in band {band}"] = marks.sum(axis=1) / self.counts
        reach = np.linalg.norm(effect, axis=1) + 1e-6
        features |= {
            "clipped residual": self._sum(residual.clip(-_CLIP, _CLIP)),
            "clipped effect": self._sum(effect.clip(-2 * _CLIP, 2 * _CLIP)),
            "signs": self._sum(np.sign(residual)),
            "token projection": (residual * effect).sum(axis=1) / reach,
            "token spread": np.log(np.linalg.norm(residual, axis=1) + 1e-6),
            "token reach": np.log(reach),
        }
        if self.base is None:
            return features
        gains = self.own_log_p[model] - self.base
        at_errors = gains * self.is_wrong[model]
        moved = np.abs(at_errors).sum(axis=1) + 1e-6
        return features | {
            "gain": self._sum(gains),
            "signs of gains": self._sum(np.sign(gains)),
            "gains at errors": at_errors.sum(axis=1) / moved,
        }

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1) / np.sqrt(self.counts)
