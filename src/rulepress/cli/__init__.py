"""The command line: one module for each command. Import the rest of the package inside commands."""
