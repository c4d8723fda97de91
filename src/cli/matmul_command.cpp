#include <nlohmann/json.hpp>

#include "cli/matrix_common.hpp"
#include "core/finite.hpp"
#include "matrix/operands.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cli {
namespace {

struct MatmulArguments : MatrixArguments {
  std::filesystem::path left;
  std::filesystem::path right;
};

/// As in NumPy, a vector is a row on the left and a column on the right, and the product lacks that axis.
template <class T>
void multiply_files(const MatmulArguments& arguments, const MatrixArray<T>& left_file,
                    const MatrixArray<T>& right_file) {
  const bool left_is_vector = left_file.shape.size() == 1;
  const MatrixView<T> left =
      left_is_vector ? MatrixView<T>{left_file.values.data(), 1, left_file.shape[0]} : left_file.view();
  const MatrixView<T> right = right_file.view();
  try {
    check_factors(left, right);
  } catch (const DataError& error) {
    fail<DataError>("{} and {}: {}", arguments.left.string(), arguments.right.string(), error.what());
  }
  MatrixArray<T> product;
  if (left_file.shape.size() == 3 || right_file.shape.size() == 3)
    product.shape.push_back(product_batch(left, right));
  if (!left_is_vector) product.shape.push_back(left.rows);
  if (right_file.shape.size() > 1 || product.shape.empty()) product.shape.push_back(right.columns);
  check_matrix_format(arguments.output, product.shape);

  product.values.resize(product_batch(left, right) * left.rows * right.columns);
  const Execution execution = settled_execution(arguments, product_job(left, right));
  matmul(left, right, product.values, execution);
  if (!all_finite(product.values)) {
    fail<DataError>("{} and {}: the product is too large for {}; {}", arguments.left.string(),
                    arguments.right.string(), kTypeName<T>,
                    sizeof(T) == 4 ? "use --dtype float64" : "scale a factor down");
  }
  write_matrix(arguments.output, product);
  report_matrix(arguments, execution.device, product.shape, kTypeName<T>, Json::object());
}

void run(const MatmulArguments& arguments) {
  choose_matrix_device(arguments.execution);
  check_output(arguments.output, {arguments.left, arguments.right});
  MatrixReader left(arguments.left, arguments.text);
  MatrixReader right(arguments.right, arguments.text);
  if (arguments.in_float32({&left, &right})) {
    multiply_files(arguments, arguments.read<float>(left), arguments.read<float>(right));
  } else {
    multiply_files(arguments, arguments.read<double>(left), arguments.read<double>(right));
  }
}

}  // namespace

Command matmul_command() {
  const auto arguments = std::make_shared<MatmulArguments>();
  Command command{
      .name = "matmul",
      .summary = "Multiply two matrices, or two batches of them",
      .examples =
          "  sprintnn matmul a.npy b.npy -o c.npy\n"
          "  sprintnn matmul a.mtx b.csv --dtype float32 -o c.csv",
      .flags = {required(option("A", "FILE", ".npy, Matrix Market or CSV, plain or gzip", arguments->left)),
                required(option("B", "FILE", "The right factor", arguments->right))},
      .run = [arguments] { run(*arguments); }};
  add_matrix_flags(command, *arguments);
  return command;
}

}  // namespace sprintnn::cli
