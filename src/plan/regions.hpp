// Which tiles a task touches.
#pragma once

#include "plan/plan.hpp"

namespace sprintnn {

/// The axis of its group's tasks that a kernel's `axis` follows. Only the batch is divided in a fused chain.
Axis task_axis(const Plan& plan, KernelId kernel, Axis axis);

/// The part of `kernel`'s work that a task with `box` does.
Box kernel_box(const Plan& plan, KernelId kernel, const Box& box);

/// By tensor dimension: rows, columns and planes. Planes are counted like the depth that they sum.
Box region_of(const Plan& plan, KernelId kernel, const Access& access, const Box& box);

/// The tiles that a task reads and writes outside its own chip.
double tiles_moved(const Plan& plan, const Group& group, const Box& box);

double task_microseconds(const Plan& plan, const Machine& machine, const Group& group, const Box& box);

}  // namespace sprintnn
