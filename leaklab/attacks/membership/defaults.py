"""The attacks of the default audit, all of which a pass needs."""

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.lira import Lira
from leaklab.attacks.membership.loss import Loss
from leaklab.attacks.membership.meta.attack import Meta
from leaklab.attacks.membership.rmia import Rmia


def default_attacks(offers: Access) -> dict[str, MembershipAttack]:
    """Those that can attack a target which offers this much."""
    attacks = {"loss": Loss(), "lira": Lira(), "rmia": Rmia(), "meta": Meta()}
    return {name: attack for name, attack in attacks.items() if attack.needs in offers}
