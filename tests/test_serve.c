/* The server, as a child process on a free loopback port. */
#include "support/program.h"
#include "support/shop.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define INFER "POST /v2/models/shop/infer"
#define TEXTS                                                                                      \
    "{'name':'title','datatype':'BYTES','shape':[1],'data':['Word1 and word1 "                     \
    "WORD1']},{'name':'tags','datatype':'BYTES','shape':[1,1],'data':[['t1;t1']]},{'name':'brand'" \
    ",'datatype':'BYTES','shape':[1],'data':['b1']}"
#define PRICE "{'name':'price','datatype':'FP64','shape':[1],'data':[2]}"
#define PLACE "{'name':'place','datatype':'FP32','shape':[1,2],'data':[0,0.25]}"
#define ROW_ONE "{'id':'7','inputs':[" PRICE "," PLACE "," TEXTS "]}"

static pid_t server;
static FILE *errors;
static uint16_t port;
static const char *reply, *body;

static void end_server(void *unused)
{
    (void)unused;
    if (server && kill(server, SIGKILL) == 0) waitpid(server, NULL, 0);
    server = 0;
}

static void start_server(const char *flags)
{
    errors = start_program(
        test_format("serve shop.safetensors --port 0 --threads 2 --precision fp32 --json%s", flags),
        "address", &server);
    assert_ok(kith_defer(&test_arena, end_server, &server));
    const char *found;
    while (!(found = strstr(read_text("address"), "\"port\": "))) {
        assert_int_equal(waitpid(server, NULL, WNOHANG), 0);
        usleep(10000);
    }
    port = (uint16_t)strtol(strchr(found, ' '), NULL, 10);
}

static void stop_server(void)
{
    const char *err;
    assert_int_equal(kill(server, SIGTERM), 0);
    assert_int_equal(finish_program(errors, server, &err), 0);
    server = 0;
}

/* Returns the status. Single quotes stand for double ones, and `tail` for bytes after the JSON. */
static int ask_with(const char *line, const char *headers, const char *json, kith_string tail)
{
    enum { ROOM = 1 << 16 };
    const char *length = strstr(headers, "\nContent-Length")
                             ? ""
                             : test_format("\r\nContent-Length: %zu", strlen(json) + tail.length);
    char *request = test_format("%s HTTP/1.1\r\nHost: kith\r\nConnection: close%s%s\r\n\r\n%s",
                                line, length, headers, json),
         *answer = test_alloc(ROOM + 1, 1);
    for (char *quote = request; (quote = strchr(quote, '\''));) *quote = '"';
    const struct sockaddr_in address = {AF_INET, htons(port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0) return -1;
    assert_int_equal(connect(link, (const struct sockaddr *)&address, sizeof address), 0);
    send(link, request, strlen(request), MSG_NOSIGNAL);
    if (tail.length) send(link, tail.bytes, tail.length, MSG_NOSIGNAL);
    recv(link, answer, ROOM, MSG_WAITALL);
    close(link);
    assert_contains(answer, "\r\n\r\n");
    reply = answer;
    body = strstr(answer, "\r\n\r\n") + 4;
    return (int)strtol(answer + strlen("HTTP/1.1"), NULL, 10);
}

static int ask(const char *line, const char *json)
{
    return ask_with(line, "", json, (kith_string){0});
}

static double probability(int class)
{
    json_t *answer;
    assert_ok(kith_json_own(&test_arena, json_loads(body, 0, NULL), &answer));
    return json_number_value(json_array_get(
        json_object_get(json_array_get(json_object_get(answer, "outputs"), 1), "data"),
        (size_t)class));
}

static const float *train_shop(int seed)
{
    assert_ok(run("train graph -o shop.safetensors --model mlp --steps 30 --seed %d", seed));
    return shop_predict("shop.safetensors");
}

TEST(neighbours_come_joined_or_side_by_side)
{
    static const char *const lists[] = {"[1],'data':['n58; n4']", "[1,1],'data':[['n4;n58;']]",
                                        "[1,3],'data':['n4','','n58']", "[1,0],'data':[]"};
    shop_import();
    assert_ok(run("train graph -o shop.safetensors --model neighbours --steps 3 --calibrate none"));
    start_server("");
    assert_int_equal(ask(INFER, ROW_ONE), 400);
    assert_contains(body, "input 'with' is missing");
    double scores[KITH_COUNT(lists)];
    for (int i = 0; i < KITH_COUNT(lists); i++) {
        assert_int_equal(ask(INFER, test_format("{'inputs':[" PRICE "," PLACE "," TEXTS
                                                ",{'name':'with','datatype':'BYTES','shape':%s}]}",
                                                lists[i])),
                         200);
        scores[i] = probability(1);
    }
    assert_true(scores[0] == scores[1] && scores[0] == scores[2] && scores[0] != scores[3]);
    stop_server();
}

TEST(json_binary_and_ids_give_the_scores_of_predict)
{
    shop_import();
    const float *expected = train_shop(0) + SHOP_CLASSES;
    start_server(" --graph graph");
    assert_int_equal(ask(INFER, ROW_ONE), 200);
    assert_contains(body, "\"id\":\"7\",\"outputs\":[{\"name\":\"label\",\"datatype\":\"BYTES\","
                          "\"shape\":[1],\"data\":[\"b\"]}");
    for (int c = 0; c < SHOP_CLASSES; c++) assert_near(probability(c), expected[c], 1e-5);
    assert_int_equal(ask("POST /v2/models/shop/versions/1/infer",
                         "{'inputs':[{'name':'id','datatype':'BYTES','shape':[1],'data':['n1']}]}"),
                     200);
    assert_near(probability(1), expected[1], 1e-5);

    const char *json =
        "{'outputs':[{'name':'probabilities','parameters':{'binary_data':true}}],'inputs':[" PRICE
        "," TEXTS
        ",{'name':'place','datatype':'FP32','shape':[1,2],'parameters':{'binary_data_size':8}}]}";
    const char *header = test_format("\r\nInference-Header-Content-Length: %zu", strlen(json));
    const float place[] = {0, 0.25F, 0};
    float found[SHOP_CLASSES];
    assert_int_equal(ask_with(INFER, header, json, (kith_string){(const char *)place, 8}), 200);
    assert_contains(reply, "Inference-Header-Content-Length: ");
    memcpy(found,
           body +
               strtol(strstr(reply, "Header-Content-Length: ") + strlen("Header-Content-Length: "),
                      NULL, 10),
           sizeof found);
    assert_near(found[1], expected[1], 1e-5);
    assert_int_equal(ask_with(INFER, header, json, (kith_string){(const char *)place, 7}), 400);
    assert_int_equal(ask_with(INFER, header, json, (kith_string){(const char *)place, 9}), 400);

    assert_int_equal(ask("GET /v2/models/shop", ""), 200);
    assert_contains(body, "{\"name\":\"place\",\"datatype\":\"FP32\",\"shape\":[-1,2]}");
    assert_contains(body, "\"classes\":[\"a\",\"b\",\"c\"]");
    assert_int_equal(ask("GET /metrics", ""), 200);
    assert_contains(body, "kith_requests_total{code=\"400\"} 2\n");
    assert_contains(body, "kith_rows_total 3\n");
    stop_server();
}

TEST(each_route_and_each_mistake_has_its_status)
{
    static const struct {
        int status;
        const char *line, *json, *says;
    } cases[] = {
        {200, "GET /v2/", "", "binary_tensor_data"},
        {200, "GET /v2/health/live", "", "\"live\":true"},
        {200, "GET /v2/models/shop/ready", "", "\"ready\":true"},
        {404, "GET /v2/models/sho%ff", "", "the only model"},
        {404, "GET /v2/models/shop/versions/2", "", "no such route"},
        {404, "GET /", "", "/v2"},
        {405, "GET /v2/models/shop/infer", "", "POST"},
        {400, INFER, "", "not JSON"},
        {400, INFER, "[\xff", "not JSON"},
        {400, INFER, "[]", "'price' is missing"},
        {400, INFER, "{'inputs':[" PRICE "," TEXTS "]}", "'place' is missing"},
        {400, INFER, "{'inputs':[" PRICE "," PRICE "]}", "twice"},
        {400, INFER, "{'inputs':[{'name':'id'}]}", "no input 'id'"},
        {400, INFER, "{'inputs':[{'name':'price','datatype':'INT32'}]}", "FP32 or FP64"},
        {400, INFER, "{'inputs':[{'name':'place','datatype':'FP32','shape':[2]}]}", "[N, 2]"},
        {400, INFER, "{'inputs':[{'name':'price','datatype':'FP32','shape':[1],'data':[1,2]}]}",
         "does not match"},
        {400, INFER,
         "{'inputs':[{'name':'title','datatype':'BYTES','shape':[1],'parameters':{'binary_data_"
         "size':-4}}]}",
         "does not match"},
        {400, INFER,
         "{'inputs':[" PLACE ",{'name':'price','datatype':'FP32','shape':[2],'data':[1,2]}]}",
         "an earlier one 1"},
        {400, INFER,
         "{'inputs':[" PRICE "," TEXTS
         ",{'name':'place','datatype':'FP64','shape':[1,2],'data':[1e300,0]}]}",
         "not finite"},
        {400, INFER, "{'outputs':[{'name':'x'}],'inputs':[" PRICE "," PLACE "," TEXTS "]}",
         "the outputs are"},
        {413, INFER, "{'inputs':[{'name':'price','datatype':'FP32','shape':[10001]}]}",
         "too many rows"},
        {200, INFER,
         "{'inputs':[{'name':'price','datatype':'FP32','shape':[1],'data':[null]}," PLACE "," TEXTS
         "]}",
         "probabilities"},
    };
    shop_import();
    train_shop(0);
    start_server("");
    for (int i = 0; i < KITH_COUNT(cases); i++) {
        const int status = ask(cases[i].line, cases[i].json);
        assert_contains(body, cases[i].says);
        assert_int_equal(status, cases[i].status);
    }
    assert_int_equal(ask_with(INFER, "\r\nContent-Length: 9000000", "", (kith_string){0}), 413);
    assert_int_equal(
        ask_with(INFER, "\r\nInference-Header-Content-Length: 999999", ROW_ONE, (kith_string){0}),
        400);
    stop_server();
}

/* Every request must succeed until the server has said this. */
static void ask_while_reloading(const char *counter)
{
    assert_int_equal(kill(server, SIGHUP), 0);
    do {
        assert_int_equal(ask(INFER, ROW_ONE), 200);
        assert_int_equal(ask("GET /metrics", ""), 200);
    } while (!strstr(body, counter));
    assert_int_equal(ask(INFER, ROW_ONE), 200);
}

TEST(a_reload_takes_a_good_file_and_outlives_a_bad_one)
{
    shop_import();
    const float first = train_shop(0)[SHOP_CLASSES];
    start_server("");
    const float second = train_shop(1)[SHOP_CLASSES];
    assert_int_equal(ask(INFER, ROW_ONE), 200);
    assert_near(probability(0), first, 1e-5);
    ask_while_reloading("\"loaded\"} 1");
    assert_near(probability(0), second, 1e-5);
    write_text("shop.safetensors", "half a file");
    ask_while_reloading("\"failed\"} 1");
    assert_near(probability(0), second, 1e-5);
    stop_server();
}

TEST(a_token_guards_all_but_health_and_an_open_address_needs_one)
{
    const char *err;
    pid_t refused;
    /* There is no model yet, so nothing would listen even if the address were let through. */
    errors = start_program("serve shop.safetensors --host 0.0.0.0", "address", &refused);
    assert_int_equal(finish_program(errors, refused, &err), 2);
    assert_contains(err, "KITH_TOKEN");

    shop_import();
    train_shop(0);
    setenv("KITH_TOKEN", "sesame", 1);
    start_server("");
    unsetenv("KITH_TOKEN");
    assert_int_equal(ask("GET /v2/health/ready", ""), 200);
    assert_int_equal(ask("GET /metrics", ""), 401);
    assert_int_equal(ask_with("GET /v2", "\r\nAuthorization: Bearer sesam", "", (kith_string){0}),
                     401);
    assert_int_equal(
        ask_with("GET /v2", "\r\nAuthorization: Bearer sesamesesame", "", (kith_string){0}), 401);
    assert_int_equal(ask_with(INFER, "\r\nAuthorization: Bearer sesame", ROW_ONE, (kith_string){0}),
                     200);
    stop_server();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(neighbours_come_joined_or_side_by_side),
        CASE(json_binary_and_ids_give_the_scores_of_predict),
        CASE(each_route_and_each_mistake_has_its_status),
        CASE(a_reload_takes_a_good_file_and_outlives_a_bad_one),
        CASE(a_token_guards_all_but_health_and_an_open_address_needs_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
