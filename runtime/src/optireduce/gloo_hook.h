// All that the patched Gloo knows of OptiReduce. Gloo compiles as C++11, and so must this file.
#pragma once

#include "gloo/allreduce.h"

namespace optireduce {

// Whether GLOO_ALGO takes this operation away from Gloo's own algorithms.
bool claimsAllreduce(const gloo::detail::AllreduceOptionsImpl& options);
// Reduces the first output buffer in place.
void allreduce(const gloo::detail::AllreduceOptionsImpl& options);
// Which of Gloo's algorithms runs an operation that was not claimed. Throws if the ranks differ on
// it.
gloo::detail::AllreduceOptionsImpl::Algorithm stockAlgorithm(
    const gloo::detail::AllreduceOptionsImpl& options);
// The context is being destroyed.
void forget(const gloo::Context& context);

}  // namespace optireduce
