"""What one sandbox may use."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MB = 1024 * 1024
TASK_DIR = "/task"
HOME = "/home/agent"
USER_ID = 1000
_DISK_SHARES = {TASK_DIR: 1 / 2, "/tmp": 1 / 4, HOME: 1 / 8, "/dev/shm": 1 / 8}


class Resources(BaseModel):
    """The `[resources]` table of experiment.toml."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    memory_mb: int = Field(default=2048, ge=128)
    cpus: float = Field(default=1.0, ge=0.01)
    processes: int = Field(default=256, ge=16)
    disk_mb: int = Field(default_factory=lambda given: given.get("memory_mb", 2048) // 2, ge=16)

    @model_validator(mode="after")
    def _disk_fits_in_memory(self) -> Self:
        if self.disk_mb > self.memory_mb // 2:
            raise ValueError(
                "disk_mb may be at most half of memory_mb, since a sandbox keeps its files in memory"
            )
        return self

    def with_room_for_a_program(self) -> "Resources":
        """A vendor agent lives in the sandbox, and must not use up what its commands are allowed."""
        return Resources(
            memory_mb=self.memory_mb + 1024,
            cpus=self.cpus,
            processes=self.processes + 256,
            disk_mb=self.disk_mb + 256,
        )

    def writable_folders(self) -> dict[str, int]:
        """Each folder that a sandbox can write to, with its size in bytes."""
        return {folder: int(self.disk_mb * MB * share) for folder, share in _DISK_SHARES.items()}
