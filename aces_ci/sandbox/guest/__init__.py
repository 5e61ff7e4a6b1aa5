"""The program that is process 1 in every sandbox. It may use only the standard library of Python 3.9."""
