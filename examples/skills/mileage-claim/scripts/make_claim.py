"""Writes claim.xlsx for distances in kilometres, such as `120,45`."""

import sys

from openpyxl import Workbook

EUROS_A_KILOMETRE = 0.37

distances = [float(distance) for distance in sys.argv[1].split(",")]
workbook = Workbook()
sheet = workbook.active
sheet.append(["Kilometres", "Rate", "Euros"])
for row, distance in enumerate(distances, 2):
    sheet.append([distance, EUROS_A_KILOMETRE, f"=A{row}*B{row}"])
sheet.append(["Total", None, f"=SUM(C2:C{len(distances) + 1})"])
workbook.save("claim.xlsx")
print("The mileage claim is in claim.xlsx.")
