"""The data types of Pro5Lang programs, their parser and their printer."""
