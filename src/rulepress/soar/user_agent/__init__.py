"""Train a user's Soar-RL agent, and replace its RL rules by relational preference rules."""
