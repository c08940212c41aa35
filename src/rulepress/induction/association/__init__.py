"""Preference rules mined from action values, after Bochi, Ito, Ozono and Shintani."""
