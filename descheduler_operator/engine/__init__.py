"""The pure core that the operator and the simulator both drive. It does no I/O, and reads no clock.

A driver holds a State, and repeats three things:

    state, step = decide.next_step(state, situation, now)    what should be done now?
    ...                                                      carry the step out, or wait as it says
    state = results.<what happened>(state, step, ..., now)   tell the core how it went
"""
