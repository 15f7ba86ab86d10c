/* Listing and opening ports, P_Keys, bindings and the log. */
#include <stdarg.h>

#include "scripted.h"

static RsmPort *opened;

static uint64_t guid_of_opened(RsmStatus status)
{
    RsmPortAttributes port = {.size = sizeof port};
    OK(status);
    OK(rsm_port_attributes(opened, &port));
    rsm_port_close(opened);
    return port.port_guid;
}

static void adapters_and_ports_are_listed(void)
{
    RsmContext *context = scripted();
    RsmPortAttributes port = {.size = sizeof port};
    uint32_t count;
    ASSERT(!rsm_context_adapter_count(context, &count) && count == 2);
    ASSERT(!rsm_context_adapter_number(context, "hca1", &count) && count == 2);
    ASSERT(!rsm_context_port_count(context, 0, &count) && count == 3);
    ASSERT(!rsm_context_port_count(context, 1, &count) && count == 2);
    ASSERT(!rsm_context_port(context, 0, 1, &port) && port.link_layer == RSM_LINK_ETHERNET);
    ASSERT(!rsm_context_port(context, 2, 1, &port) && port.port_guid == 0x103);
    ASSERT(port.lmc == 2 && port.sm_sl == 3 && port.node_type == 1 && !strcmp(port.issm_path, "issm2"));
    FAILS(rsm_context_adapter_number(context, "hca9", &count), RSM_ERROR_NOT_FOUND, "hca9");
    FAILS(rsm_context_port_count(context, 3, &count), RSM_ERROR_NOT_FOUND, "the system has 2");
    FAILS(rsm_context_port(context, 2, 2, &port), RSM_ERROR_NOT_FOUND, "the adapter has 1");
    rsm_context_free(context);
}

static void a_port_opens_by_name_guid_or_number(void)
{
    RsmContext *context = scripted();
    ASSERT(guid_of_opened(rsm_port_open(context, "", &opened)) == 0x103);
    ASSERT(guid_of_opened(rsm_port_open(context, "hca0", &opened)) == 0x102);
    ASSERT(guid_of_opened(rsm_port_open(context, "hca1:1", &opened)) == 0x103);
    ASSERT(guid_of_opened(rsm_port_open(context, "0x102", &opened)) == 0x102);
    ASSERT(guid_of_opened(rsm_port_open_by_guid(context, 0x102, &opened)) == 0x102);
    ASSERT(guid_of_opened(rsm_port_open_by_number(context, 0, 0, &opened)) == 0x103);
    ASSERT(guid_of_opened(rsm_port_open_by_number(context, 0, 3, &opened)) == 0x103);
    ASSERT(guid_of_opened(rsm_port_open_by_number(context, 1, 2, &opened)) == 0x102);
    FAILS(rsm_port_open(context, "hca0:1", &opened), RSM_ERROR_NOT_FOUND, "Ethernet");
    FAILS(rsm_port_open_by_number(context, 1, 1, &opened), RSM_ERROR_NOT_FOUND, "Ethernet");
    FAILS(rsm_port_open_by_guid(context, 9, &opened), RSM_ERROR_NOT_FOUND, "choose among hca0");
    rsm_context_free(context);
}

static void a_bad_plugin_or_option_is_named(void)
{
    RsmContext *context;
    OK(rsm_context_new(&context));
    FAILS(rsm_context_load(context, "missing.so"), RSM_ERROR_NOT_FOUND, "missing.so");
    FAILS(rsm_context_set_option(context, "fabric"), RSM_ERROR_INVALID, "NAME.KEY=VALUE");
    FAILS(rsm_context_set_option(context, "sim.fabric=\xff"), RSM_ERROR_INVALID, "UTF-8");
    FAILS(rsm_context_use_transport(context, "simm"), RSM_ERROR_NOT_FOUND, "choose among");
    FAILS(rsm_context_use_transport(context, "sim"), RSM_ERROR_INVALID, "`fabric`");
    rsm_context_free(context);
}

static void only_as_much_of_an_output_is_written_as_its_size_says(void)
{
    RsmPort *port = first_port(scripted());
    RsmPortAttributes older = {.size = offsetof(RsmPortAttributes, adapter), .adapter = "kept"};
    OK(rsm_port_attributes(port, &older));
    ASSERT(older.lid == 7 && !strcmp(older.adapter, "kept"));
    older.size = 0;
    FAILS(rsm_port_attributes(port, &older), RSM_ERROR_INVALID, "`attributes->size` is 0");
    rsm_port_close(port);
}

static void pkeys_are_found_and_refreshed(void)
{
    RsmPort *port = first_port(scripted());
    uint16_t found, table[4];
    size_t count;
    memcpy(script.pkeys, (uint16_t[]){0, 0x7fff, 0x0011, 0x8011}, sizeof script.pkeys);
    ASSERT(!rsm_port_find_pkey(port, 0x8011, &found) && found == 3);
    FAILS(rsm_port_find_pkey(port, 0xffff, &found), RSM_ERROR_NOT_FOUND, "0xffff");
    FAILS(rsm_port_find_pkey(port, 0, &found), RSM_ERROR_NOT_FOUND, "0x0000");
    ASSERT(!rsm_port_management_pkey(port, 7, 0, &found) && found == 0x7fff);
    ASSERT(!rsm_port_management_pkey(port, 0xffffffff, 0, &found) && found == 0x7fff);
    FAILS(rsm_port_management_pkey(port, 8, 0, &found), RSM_ERROR_DENIED, "only itself");
    FAILS(rsm_port_management_pkey(port, 0, 1, &found), RSM_ERROR_DENIED, "only itself");

    script.pkeys[3] = 0xffff;
    ASSERT(!rsm_port_find_pkey(port, 0x8011, &found) && found == 3);
    OK(rsm_port_refresh_pkeys(port));
    ASSERT(!rsm_port_find_pkey(port, 0x8011, &found) && found == 2);
    ASSERT(!rsm_port_management_pkey(port, 8, 3, &found) && found == 0xffff);
    ASSERT(rsm_port_pkeys(port, table, 3, &count) == RSM_ERROR_OVERRUN && count == 4);
    ASSERT(!rsm_port_pkeys(port, table, 4, &count) && !memcmp(table, script.pkeys, sizeof table));
    rsm_port_close(port);
}

static void roles_become_methods(void)
{
    RsmPort *port = first_port(scripted());
    RsmBinding binding = {.size = sizeof binding, .mgmt_class = SA, .class_version = 2, .flags = RSM_BIND_RMPP};
    OK(rsm_port_bind(port, &binding, RSM_ROLE_RESPONDER));
    ASSERT(script.bound.methods[0] == 0x2c0006 && script.bound.flags == RSM_BIND_RMPP);
    binding = (RsmBinding){.size = sizeof binding, .mgmt_class = 0x30, .oui = 0x1405, .methods = {0, 1}};
    OK(rsm_port_bind(port, &binding, RSM_ROLE_RESPONDER | RSM_ROLE_TRAPS | RSM_ROLE_REPORTS));
    ASSERT(script.bound.methods[0] == 0xe6 && script.bound.methods[1] == 1);
    ASSERT(script.bound.oui == 0x1405 && script.bound.flags == 0);
    FAILS(rsm_port_bind(port, &binding, 8), RSM_ERROR_UNSUPPORTED, "unknown bit");
    rsm_port_close(port);
}

static void a_class_and_is_sm_have_one_holder(void)
{
    const RsmBinding binding = {.size = sizeof binding, .mgmt_class = DIRECTED, .class_version = 1};
    RsmContext *context = simulated();
    RsmPort *one, *other;
    OK(rsm_port_open(context, "sim0", &one));
    OK(rsm_port_open(context, "sim0", &other));
    OK(rsm_port_bind(one, &binding, RSM_ROLE_RESPONDER));
    OK(rsm_port_set_is_sm(one, 1));
    FAILS(rsm_port_bind(other, &binding, RSM_ROLE_RESPONDER), RSM_ERROR_BUSY, "another program");
    ASSERT(rsm_port_set_is_sm(other, 1) == RSM_ERROR_BUSY);
    OK(rsm_port_unbind(one, DIRECTED, 1));
    OK(rsm_port_bind(other, &binding, RSM_ROLE_RESPONDER));
    rsm_port_close(one);
    OK(rsm_port_set_is_sm(other, 1));
    rsm_port_close(other);
    rsm_context_free(context);
}

static void keep(void *user, uint32_t level, const char *text)
{
    char *lines = user;
    sprintf(lines + strlen(lines), "%u %s\n", level, text);
}

static void the_log_goes_where_it_is_told(void)
{
    char lines[1024] = "", in_file[1024] = "";
    OK(rsm_log_to_callback(keep, lines, RSM_LOG_INFO));
    OK(rsm_log(RSM_LOG_WARN, "100%s\n\033[2J"));
    OK(rsm_log(RSM_LOG_DEBUG, "too detailed"));
    rsm_port_close(first_port(scripted()));
    ASSERT(strstr(lines, "2 100%s\\n\\u{1b}[2J\n3 skipping hca0 port 1") == lines);

    FAILS(rsm_log_to_file("no/such/folder", RSM_LOG_INFO), RSM_ERROR_NOT_FOUND, "no/such/folder");
    FAILS(rsm_log_to_syslog(6), RSM_ERROR_INVALID, "RSM_LOG_");
    OK(rsm_log_to_file("log", RSM_LOG_ERROR));
    OK(rsm_log(RSM_LOG_ERROR, "filed"));
    FILE *file = fopen("log", "r");
    ASSERT(file && fgets(in_file, sizeof in_file, file) && strstr(in_file, "ERROR] filed"));
    ASSERT(!strstr(lines, "filed"));
    fclose(file);
}

/* Takes the place of the C library's, so that nothing reaches the system's log. */
static char syslogged[64];
void syslog(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(syslogged + sprintf(syslogged, "<%d>", priority), 32, format, arguments);
    va_end(arguments);
}

static void the_log_goes_to_syslog(void)
{
    OK(rsm_log_to_syslog(RSM_LOG_WARN));
    OK(rsm_log(RSM_LOG_WARN, "100%n"));
    ASSERT(!strcmp(syslogged, "<4>100%n"));
}

CASES(CASE(adapters_and_ports_are_listed), CASE(a_port_opens_by_name_guid_or_number),
      CASE(a_bad_plugin_or_option_is_named), CASE(only_as_much_of_an_output_is_written_as_its_size_says),
      CASE(pkeys_are_found_and_refreshed), CASE(roles_become_methods),
      CASE(a_class_and_is_sm_have_one_holder), CASE(the_log_goes_where_it_is_told),
      CASE(the_log_goes_to_syslog))
