//! The tfhe-ntt crate's product by a shared operand, for peer.py to call.

use std::slice;

macro_rules! peer {
    ($module:ident, $word:ty, $plan:ident, $convolve:ident) => {
        /// Gives a plan that lasts until the process ends, or null if `prime` has no NTT of size `n`.
        #[no_mangle]
        pub extern "C" fn $plan(n: usize, prime: u64) -> Option<Box<tfhe_ntt::$module::Plan>> {
            tfhe_ntt::$module::Plan::try_new(n, prime.try_into().ok()?).map(Box::new)
        }

        /// Replaces each of `count` polynomials by its product with `shared`.
        ///
        /// # Safety
        /// `shared` must point to n residues, and `batch` to `count` times as many.
        #[no_mangle]
        pub unsafe extern "C" fn $convolve(
            plan: &tfhe_ntt::$module::Plan,
            shared: *const $word,
            batch: *mut $word,
            count: usize,
        ) {
            let n = plan.ntt_size();
            let mut operand = slice::from_raw_parts(shared, n).to_vec();
            plan.fwd(&mut operand);
            let batch = slice::from_raw_parts_mut(batch, count * n);
            for polynomial in batch.chunks_exact_mut(n) {
                plan.fwd(polynomial);
                plan.mul_assign_normalize(polynomial, &operand);
                plan.inv(polynomial);
            }
        }
    };
}

peer!(prime32, u32, plan_uint32, convolve_uint32);
peer!(prime64, u64, plan_uint64, convolve_uint64);
