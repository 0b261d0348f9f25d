import sys

print(f"{sys.argv[1]} has been over 30 °C.")
