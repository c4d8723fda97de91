#pragma once

#include <stdexcept>

namespace sprintnn {

/// The base of every exception that the library throws, `std::bad_alloc` aside. A message names an option by
/// its field, as in `.learning_rate`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is out of range, or contradicts another.
class OptionError : public Error {
 public:
  using Error::Error;
};

/// Data or a model is malformed, or the two do not fit each other.
class DataError : public Error {
 public:
  using Error::Error;
};

/// A file could not be opened, read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A device is absent, full or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// Training produced numbers that are not finite.
class DivergenceError : public Error {
 public:
  using Error::Error;
};

}  // namespace sprintnn
