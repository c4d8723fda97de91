// Running as one of several ranks, under mpirun or srun.
#pragma once

#include <string>
#include <string_view>

namespace sprintnn::cli {

/// Joins the other ranks, if a launcher started any. Throws if MPI is missing.
void join_ranks();

/// After `join_ranks`: a note if the launch is probably not what was meant, and otherwise nothing.
std::string describe_launch();

/// The end of a command that has succeeded.
void leave_ranks();

/// Prints the error, from one rank alone, and ends the others. Returns `status`.
int fail_job(std::string_view message, int status);

}  // namespace sprintnn::cli
