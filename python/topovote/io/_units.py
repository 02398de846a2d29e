"""Units of length, as the formats spell them."""

_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "um": 1e-3, "nm": 1e-6, "pm": 1e-9, "in": 25.4}
_MILLIMETRES |= {"meter": 1e3, "centimeter": 10.0, "millimeter": 1.0, "micrometer": 1e-3}
_MILLIMETRES |= {"nanometer": 1e-6, "picometer": 1e-9, "micron": 1e-3, "inch": 25.4}
# ImageJ escapes the micro sign, and Unicode folds it to a Greek letter.
_MILLIMETRES |= {"μm": 1e-3, "\\u00b5m": 1e-3, "angstrom": 1e-7, "å": 1e-7}


def millimetres(unit: object) -> float:
    """The length of `unit`, or 0 if it is none."""
    name = str(unit).strip().casefold().replace("metre", "meter")
    return _MILLIMETRES.get(name.removesuffix("s") if len(name) > 3 else name, 0.0)
