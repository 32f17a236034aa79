"""What the attacks on calibrating shadows share."""

from typing import Literal

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.store.request import Request


class CalibratedAttack(MembershipAttack):
    """
    An attack that compares the target with shadows that did and did not train on a record.

    Offline, it uses for each record only the shadows that did not train on it.
    """

    mode: Literal["online", "offline"] = "online"

    @property
    def is_strong(self) -> bool:
        return self.mode == "online"

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.calibration_request()]
