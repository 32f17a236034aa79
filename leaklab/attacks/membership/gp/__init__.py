"""The parts of GP-MIA (Huang, Zhang and Mumtaz, 2025)."""
