"""Prints the four check digits of a ticket number such as QX-1042."""

import sys

if len(sys.argv) != 2 or not sys.argv[1]:
    sys.exit("usage: check_digits.py NUMBER")
ticket = sys.argv[1].upper()
total = sum(ord(character) * 31**position for position, character in enumerate(ticket))
print(f"The check digits of ticket {ticket} are {total % 9973:04d}.")
