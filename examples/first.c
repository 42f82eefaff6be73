#include <gov/gov.h>
#include <stdio.h>

int main(int argc, char **argv) { /* pass "host" to run with no GPU */
  const gov_device device = {argc > 1 && argv[1][0] == 'h' ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA, 0};
  const gov_provider_options options = {sizeof options, .device = device, .limit_bytes = 1 << 30};
  gov_provider *provider = NULL;
  gov_stream *stream = NULL;
  gov_buffer buffer;
  gov_error error;
  char text[6] = "";
  const int failed = gov_provider_create(&options, &provider, &error) ||
                     gov_stream_create(provider, 0, &stream, &error) ||
                     gov_provider_allocate(provider, 1 << 20, 256, stream, 0, &buffer, &error) ||
                     gov_stream_upload(stream, &buffer, 0, "hello", 5, &error) ||
                     gov_stream_download(stream, text, &buffer, 0, 5, &error) ||
                     gov_provider_deallocate(provider, &buffer, stream, &error) || /* no wait */
                     gov_stream_synchronize(stream, &error);
  puts(failed ? error.message : text);
  gov_stream_release(stream);
  gov_provider_release(provider);
  return failed;
}
