"""Words for an exception that nobody expected."""

OUR_FAULT = "this is a fault in machinelog"


def fault_in(error: Exception) -> str:
    """Its text is left out, since nobody has checked that it holds no secret."""
    frame, where = error.__traceback__, "an unknown place"
    while frame:
        module = str(frame.tb_frame.f_globals.get("__name__"))
        if module.startswith(("engine.", "projections.", "statecharts.")):
            where = f"{module}:{frame.tb_lineno}"
        frame = frame.tb_next
    return f"{type(error).__name__} in {where}; {OUR_FAULT}"
