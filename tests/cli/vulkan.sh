# The Vulkan back end's switches and errors.
source "$(dirname "$0")/harness.bash"
cases=$tests/../corpus/vulkan
cat >mixed.vyre <<'SOURCE'
out y: f32[4]
kernel k workgroup(32) {
  let tiny = fma(f32(local_index), 0x1p-149, -0.0)
  let total = subgroup_sum(tiny)
  if local_index < 4 { y[local_index] = sqrt(total + 0.0) / f32(local_index) }
}
launch k grid(1)
SOURCE
vyre-interp mixed.vyre -o y=expected.npy
run='vyre-run mixed.vyre --backend vulkan --expect y=expected.npy -o y=npy:/dev/null'

fails 3 'there is no Vulkan device' "VK_ICD_FILENAMES=absent.json VK_DRIVER_FILES=absent.json $run"
[[ $(vyre-run --list-devices) == *vulkan* ]] || skip "no Vulkan device"
fails 3 'no Vulkan device number 99' 'vyre-run mixed.vyre --backend vulkan:99'

passes "$run"
passes "$run"  # From the cache.
passes "VYRE_VULKAN_PORTABLE=1 $run"
warns '3?f32_fma?[012]*21?subgroup_lanes?' "VYRE_VULKAN_SHOW_ROUTES=1 $run"
passes "VYRE_VULKAN_PORTABLE=1 vyre-test --backend vulkan $cases"
shows 'median_us' 'vyre-run mixed.vyre --backend vulkan --bench --json'
printf 'out y: u64[4000000000] range(0..1)\nkernel k { y[0] = 1 }\nlaunch k over 1\n' >huge.vyre
[[ $(vyre-run --list-devices) == *llvmpipe* && $(vyre-run --list-devices | grep -c vulkan) == 1 ]] &&
  fails 3 'a buffer has 32000000000 bytes' 'vyre-run huge.vyre --backend vulkan'
true
