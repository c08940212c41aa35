"""The terms and candidate conditions that all learners share."""
