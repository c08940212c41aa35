"""RGoal: Sarsa over (state, subgoal), where calling another subgoal is one more action."""
