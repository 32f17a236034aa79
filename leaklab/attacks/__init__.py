"""Attacks score what the threat model shows them. They never see the truth."""
