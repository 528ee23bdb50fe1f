"""The exported controller on an emulated Cortex-M4F: its size, its stack, and the cycles of each tick.

Cycles are counted high. Every load and store costs 2, though the processor overlaps neighbours. Every jump
costs the longest refill of the pipeline. Each line of flash that is not in the accelerator's caches costs
all 5 wait states, with no credit for prefetching, and the caches start each tick empty.
"""

import ctypes
import re
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import capstone
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const
from unicorn.unicorn import Uc

from ...rig.emulators.crazyflie_compiled import Surroundings, compile_with_stand_in

CROSS_COMPILER = "arm-none-eabi-gcc"
FLASH_AT, RAM_AT, SPACE_BYTES = 0x0800_0000, 0x2000_0000, 0x10_0000
# The firmware's own options. The stand-in is built in too, so every figure includes it.
OPTIONS = (
    "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -std=gnu11 -fno-math-errno "
    "-fno-strict-aliasing -fno-strict-overflow -fconserve-stack -ffunction-sections -fdata-sections "
    "--specs=nano.specs -nostartfiles -Wl,--gc-sections,-e,stabilizer_tick,-u,controllerOutOfTreeInit "
    f"-Wl,-u,controllerOutOfTreeTest,-u,log_table,-u,parameter_table,-Ttext={FLASH_AT:x},-Tdata={RAM_AT:x}"
)
JUMP_CYCLES, WAIT_STATES = 3, 5
LINE_BYTES, CODE_LINES, DATA_LINES = 16, 64, 8
# By the start of the mnemonic, first match first. Any other takes one cycle.
CYCLES = {
    r"vdiv|vsqrt": 14,
    r"[su]div": 12,
    r"v(n?ml|fn?m)[as]|(ldr|str)d": 3,
    r"v?(ldr|str)|tb[bh]|ml[as]": 2,
}
MOVES_MANY = r"v?(push|pop|ldm|stm)"
IT_BITS = 0x0600_FC00
STACK_PAINT, PAINTED_BYTES = b"\xa5", 4096
_STACK_TOP, _RETURN_TO = RAM_AT + SPACE_BYTES - 64, FLASH_AT + SPACE_BYTES - 16


class Count(NamedTuple):
    instructions: int
    cycles: int


def _cycles(instruction: Any) -> int:
    name, operands = instruction.mnemonic, instruction.op_str
    if re.match(MOVES_MANY, name):
        registers = operands[operands.index("{") :].split(",")
        return 1 + sum(2 if each.strip("{ ").startswith("d") else 1 for each in registers)
    if name.startswith("vmov") and operands.count(",") > 1:
        return 2
    cycles = next((cycles for start, cycles in CYCLES.items() if re.match(start, name)), 1)
    return cycles + (name.startswith(("vldr", "vstr")) and operands.startswith("d"))


class _Cache(OrderedDict):
    def __init__(self, lines: int) -> None:
        super().__init__()
        self._lines = lines

    def waits_for(self, line: int) -> int:
        if line in self:
            self.move_to_end(line)
            return 0
        self[line] = None
        if len(self) > self._lines:
            self.popitem(last=False)
        return WAIT_STATES


class Cortex:
    def __init__(self, folder: Path) -> None:
        self._processor = processor = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        processor.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        for start in (FLASH_AT, RAM_AT):
            processor.mem_map(start, SPACE_BYTES)
        processor.mem_write(_STACK_TOP - PAINTED_BYTES, STACK_PAINT * PAINTED_BYTES)
        self.flash_bytes = self.ram_bytes = 0
        with tempfile.TemporaryDirectory() as scratch:
            product = Path(scratch) / "controller.elf"
            compile_with_stand_in([CROSS_COMPILER], folder, product, OPTIONS.split())
            with product.open("rb") as file:
                self._load(ELFFile(file))
        self._reader = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
        self._blocks: dict[tuple[int, int], Count] = {}
        self._conditional: set[tuple[int, int]] = set()
        self.call("controllerOutOfTreeInit")

    def _load(self, elf: Any) -> None:
        for section in elf.iter_sections():
            if not section["sh_flags"] & 2:  # it takes no memory
                continue
            self.ram_bytes += section["sh_size"] * (section["sh_addr"] >= RAM_AT)
            if section["sh_type"] != "SHT_NOBITS":
                self.flash_bytes += section["sh_size"]
                self._processor.mem_write(section["sh_addr"], section.data())
        self._symbols = {
            each.name: each["st_value"] for each in elf.get_section_by_name(".symtab").iter_symbols()
        }

    @property
    def stack_bytes(self) -> int:
        """The most that any call so far has used."""
        return len(self._processor.mem_read(_STACK_TOP - PAINTED_BYTES, PAINTED_BYTES).lstrip(STACK_PAINT))

    def write(self, symbol: str, value: Any) -> None:
        self._processor.mem_write(self._symbols[symbol], bytes(value))

    def read(self, symbol: str, kind: Any = Surroundings) -> Any:
        return kind.from_buffer(self._processor.mem_read(self._symbols[symbol], ctypes.sizeof(kind)))

    def call(self, function: str, argument: int = 0) -> None:
        self._processor.reg_write(arm_const.UC_ARM_REG_R0, argument)
        self._processor.reg_write(arm_const.UC_ARM_REG_SP, _STACK_TOP)
        self._processor.reg_write(arm_const.UC_ARM_REG_LR, _RETURN_TO | 1)
        self._processor.emu_start(self._symbols[function] | 1, _RETURN_TO)

    def count(self, function: str, argument: int = 0) -> Count:
        """`call`, a hundred times slower."""
        processor, code, data = self._processor, _Cache(CODE_LINES), _Cache(DATA_LINES)
        instructions = cycles = next_address = has_conditions = 0

        def enter(_: Any, address: int, size: int, __: Any) -> None:
            nonlocal instructions, cycles, next_address, has_conditions
            block = self._blocks.get((address, size)) or self._read_block(address, size)
            has_conditions = (address, size) in self._conditional
            instructions += block.instructions
            cycles += block.cycles + JUMP_CYCLES * (address != next_address)
            for line in range(address // LINE_BYTES, (address + size - 1) // LINE_BYTES + 1):
                cycles += code.waits_for(line)
            next_address = address + size

        def read_flash(_: Any, __: int, address: int, *___: Any) -> None:
            nonlocal cycles
            cycles += data.waits_for(address // LINE_BYTES)
            if has_conditions:  # this hook makes unicorn carry an IT block's condition on past its end
                status = processor.reg_read(arm_const.UC_ARM_REG_EPSR)
                processor.reg_write(arm_const.UC_ARM_REG_EPSR, status & ~IT_BITS)

        hooks = (
            processor.hook_add(unicorn.UC_HOOK_BLOCK, enter),
            processor.hook_add(unicorn.UC_HOOK_MEM_READ, read_flash, None, FLASH_AT, FLASH_AT + SPACE_BYTES),
        )
        processor.ctl_flush_tb()  # what was translated without the hooks would never call them
        self.call(function, argument)
        for hook in hooks:
            processor.hook_del(hook)
        processor.ctl_flush_tb()
        return Count(instructions, cycles)

    def _read_block(self, address: int, size: int) -> Count:
        found = list(self._reader.disasm(bytes(self._processor.mem_read(address, size)), address))
        assert sum(each.size for each in found) == size, (
            "an instruction that cannot be read would go uncounted"
        )
        if any(each.mnemonic.startswith("it") for each in found):
            self._conditional.add((address, size))
        self._blocks[address, size] = Count(len(found), sum(map(_cycles, found)))
        return self._blocks[address, size]
