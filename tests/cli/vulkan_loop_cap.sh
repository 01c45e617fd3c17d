# Lavapipe 22 cuts loops short, so it is refused, even for a Program without a loop.
source "$(dirname "$0")/harness.bash"
VK_ICD_FILENAMES=$(echo /usr/share/vulkan/icd.d/lvp_icd*.json)
export VK_ICD_FILENAMES
[[ $(vyre-run --list-devices) == *'Mesa 22.'* ]] || skip "the system has no lavapipe 22"

printf 'out y: u32\ny = u32(1)\n' >one.vyre
for _ in first cached; do
  fails 3 'Mesa 22*cuts long loops short*fetch-mesa' 'vyre-run one.vyre --backend vulkan -o y=y.npy'
done
