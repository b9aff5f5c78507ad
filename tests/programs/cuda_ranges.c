/* NVTX ranges of each form, with no word of JSI. It prints what NVTX returns. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t range = {
        .version = NVTX_VERSION, .size = sizeof range, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    range.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    printf("%d\n", nvtxRangePushA("plain"));
    for (int i = 0; i < 3; i++) {
        nvtxRangePushW(L"wide");
        nvtxDomainRangePushEx(domain, &range);
        nvtxMarkA("mark");
        nvtxDomainRangePop(domain);
        nvtxRangePop();
    }
    printf("%d\n", nvtxRangePop());
    return 0;
}
