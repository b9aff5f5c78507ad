"""Spends known shares of CPU time in known places. It needs no MPI."""
import ctypes
import gc
import threading
import time


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        for _ in range(20000):  # spins
            pass


def heavy():
    burn(0.03)  # thrice


def légère():
    burn(0.01)


def compare(left, right):
    burn(0.01)
    return 0


def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def tidy():
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        gc.collect()


def rest():
    time.sleep(0.3)  # sleeps


def aside():
    burn(0.3)


litter = [[] for _ in range(50000)]
for _ in range(30):
    heavy()
    légère()
    sort()
    tidy()
thread = threading.Thread(target=aside)
thread.start()
thread.join()
rest()
