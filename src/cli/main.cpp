#include <fmt/core.h>
#include "bench/network_benchmark.hpp"
int main(int c,char**v){ using namespace sprintnn; for(int i=3;i<c;++i){ try{auto t=bench::time_network(bench::find_workload(v[i]),choose_device({v[1],from_name<Precision>(v[2])},{})); fmt::print("{} {} {:.2f} {:.2f}\n",v[2],v[i],t.train_microseconds,t.infer_microseconds);}catch(std::exception&e){fmt::print("{}\n",e.what());}}}
