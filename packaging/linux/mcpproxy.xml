<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-mcpproxy-config">
    <comment>MCPProxy configuration</comment>
    <sub-class-of type="application/json"/>
    <icon name="mcpproxy"/>
    <glob pattern="*.mcpproxy"/>
    <glob pattern="mcp_config.json" weight="80"/>
  </mime-type>
</mime-info>
