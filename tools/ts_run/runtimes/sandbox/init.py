"""Process 1 of the sandbox. It hands ts-run the gate's port and the folders to watch, then runs the pack.

It runs as `python -I -S -c` once for every unit, so it imports only what is built in.
The order, with the secrets, arrives over a socket: a command line would show in `ps`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import resource
import sys


def join_cgroups(join_files: list[int]) -> None:
    for join_file in join_files:
        # ts-run reads back where this process is, so a refusal is not overlooked.
        try:  # noqa: SIM105
            posix.write(join_file, b"0")
        except OSError:
            pass
        posix.close(join_file)


def hand_over(control: _socket.socket, port: int, folders: list[str]) -> None:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(4096)
    opened = [listener.detach(), *(posix.open(folder, posix.O_RDONLY) for folder in folders)]
    rights = b"".join(number.to_bytes(4, sys.byteorder) for number in opened)
    control.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    for number in opened:
        posix.close(number)


def become_pack(control: _socket.socket, argv: list[str], variables: dict[str, str], tasks: int) -> None:
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        inherited = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        if tasks and (inherited == resource.RLIM_INFINITY or tasks < inherited):
            resource.setrlimit(resource.RLIMIT_NPROC, (tasks, tasks))
        # If the machine itself runs short of memory, the pack should go before anything else.
        posix.write(posix.open("/proc/self/oom_score_adj", posix.O_WRONLY), b"1000")
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(number, _signal.SIG_DFL)
        places = [] if "/" in argv[0] else [f"{folder}/{argv[0]}" for folder in variables["PATH"].split(":")]
        program = next((place for place in places if posix.access(place, posix.X_OK)), argv[0])
        posix.execve(program, argv, variables)
    except (OSError, ValueError) as error:
        control.sendall(
            f"cannot run {argv[0].rpartition('/')[2]}: {getattr(error, 'strerror', error)}\n".encode()
        )
    posix._exit(127)


def main() -> None:
    control = _socket.socket(fileno=int(sys.argv[1]))
    posix.set_inheritable(control.fileno(), False)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    join_cgroups([int(join_file) for join_file in sys.argv[3].split()])
    hand_over(control, int(sys.argv[2]), sys.argv[4:])
    try:
        with open(control.fileno(), "rb", closefd=False) as orders:
            order = marshal.load(orders)
    except EOFError:
        # This was a trial, or ts-run died before bubblewrap could tie this process's life to it.
        posix._exit(0)
    if not (pack := posix.fork()):
        become_pack(control, *order)
    while (ended := posix.wait())[0] != pack:
        pass
    last_pid = posix.read(posix.open("/proc/loadavg", posix.O_RDONLY), 200).split()[-1]
    control.sendall(b"ended %d %s\n" % (posix.waitstatus_to_exitcode(ended[1]), last_pid))
    control.recv(1)  # ts-run reads the cgroup's counts before it ends the sandbox
    posix._exit(0)


if __name__ == "__main__":
    main()
