"""One module for each method, with its RuleLearner subclass. The registry imports them all.

`--help` reads the learners' parameters, so these modules import NumPy and Numba only lazily.
"""
