import { isMapping, valueAt, type Mapping } from '../data.js';
import type { Source } from '../source.js';
import { translateConnection } from './connection.js';
import { variable, type Variables } from './graph.js';
import { Scope } from './scope.js';
import { applySetting, isHostSetting, provisionLayers, settingsIn } from './settings.js';
import { Translation } from './translation.js';

export function extraLayer(extraVars: Readonly<Mapping>): Variables {
  return new Map(Object.entries(extraVars).map(([name, data]) => [name, variable(data, { file: '--extra-vars' })]));
}

/** Lays the ansible_* and `provision` variables of -e over a native inventory. */
export function withExtraVars(source: Source, extraVars: Readonly<Mapping>, folder: string): Source {
  const hosts = valueAt(source.data, ['hosts']);
  if (!isMapping(hosts)) return source;
  const out = new Translation();
  const layers = [extraLayer(extraVars)];
  for (const name of Object.keys(hosts)) {
    const scope = new Scope(layers, { inventory_hostname: name }, new Set());
    for (const setting of settingsIn(provisionLayers(scope, out))) {
      applySetting(setting, isHostSetting(setting) ? ['hosts', name] : [], out);
    }
    translateConnection(scope, name, folder, out);
  }
  return { ...source, ...out.over(source), errors: [...source.errors, ...out.errors], warnings: out.warnings };
}
