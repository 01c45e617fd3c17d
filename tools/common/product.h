// The one file that vyre-build, vyre-opt or vyre-emit makes, with its depfile and its report.
#pragma once

#include <string>
#include <string_view>

#include "common/command_line.h"
#include "driver/load.h"

namespace vyre {

struct Product {
  std::string_view contents;
  bool is_binary = false;
  // Goes to standard output, or to standard error if the contents go there. On a terminal it takes
  // the place of binary contents.
  std::string report;
};

class ProductOptions {
 public:
  // `what` is as in "the Program".
  ProductOptions(CommandLine& command, std::string_view what);
  ProductOptions(const ProductOptions&) = delete;
  ProductOptions& operator=(const ProductOptions&) = delete;

  void write(const Product& product, const Provenance& provenance) const;

 private:
  std::string output_ = "-";
  std::string depfile_;
};

}  // namespace vyre
