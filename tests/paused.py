"""A rig that was flown to some moment once, and from which any number of tests then carry on."""

import io
import pickle
import socket
import struct
import threading

import cloudpickle
import numpy as np

from mirrorrig.rig.emulators.wire import waiting_datagrams


class Paused:
    """Each `resume` is a deep copy, closures included. Use one copy at a time: they share the sockets.

    `apart` names what cannot be copied, such as a recorder; `resume` is given a new one of each.
    """

    def __init__(self, rig, **apart):
        self._shared = {}
        names = {id(each): name for name, each in apart.items()}
        shared = self._shared

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value):
                if isinstance(value, socket.socket | struct.Struct):
                    shared[id(value)] = value
                    return id(value)
                return names.get(id(value))

            def reducer_override(self, value):
                if isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):  # it stays a view
                    offset = value.ctypes.data - value.base.ctypes.data
                    return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
                if isinstance(value, type(threading.Lock())):  # cflib's encoders have some
                    return threading.Lock, ()
                return super().reducer_override(value)

        Pickler(written := io.BytesIO(), protocol=4).dump(rig)
        self._pickled = written.getvalue()
        self._sockets = {key: each.dup() for key, each in shared.items() if isinstance(each, socket.socket)}
        self._under_way = {each: waiting_datagrams(each) for each in self._sockets.values()}

    def resume(self, **apart):
        senders = {each.getsockname(): each for each in self._sockets.values()}
        for receiver, datagrams in self._under_way.items():
            waiting_datagrams(receiver)  # what the last copy left
            for data, sender in datagrams:
                senders[sender].sendto(data, receiver.getsockname())
        unpickler = pickle.Unpickler(io.BytesIO(self._pickled))
        own = {key: each.dup() for key, each in self._sockets.items()}
        unpickler.persistent_load = (self._shared | own | apart).__getitem__
        return unpickler.load()

    def close(self):
        for each in self._sockets.values():
            each.close()
