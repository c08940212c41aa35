"""The Gymnasium adapter, action spaces, policies, rollouts, MDP models, and bundled environments."""
