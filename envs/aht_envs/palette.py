"""The colour of each seat, in every drawing."""

SEAT_COLOUR_NAMES = ("blue", "orange", "purple", "teal", "pink", "olive")
SEAT_COLOURS = ("#2563eb", "#ea580c", "#7c3aed", "#0d9488", "#db2777", "#4d7c0f")
