from support.runs import runtime, sandbox, without_the_machines_proxy

__all__ = ["runtime", "sandbox", "without_the_machines_proxy"]
